import { clock } from './load.js'
import { updateOrder } from './orders.js'
import { withLoads } from './outbox.js'
import { openService, orderEvent } from './service.js'

export default async function eventseal(settings) {
  const { service } = await openService(settings, settings.cdc ? { relay: { cdc: true } } : {})
  const OrderChanged = orderEvent('OrderChanged', settings.topic)
  return withLoads({
    outboxTable: () => 'eventseal_outbox',
    backlogSql: () => `
      INSERT INTO eventseal_outbox (id, source, topic, key, sequence, type, time, payload)
      SELECT id, 'orders', '${settings.topic}', key, version, 'OrderChanged', extract(epoch FROM time) * 1000, payload`,
    write: (order, work) =>
      service.transaction(async (tx) => {
        await work(tx)
        await service.publish(tx, OrderChanged, order)
        return clock()
      }),
    relay: () => service.start(),
    consume() {
      service.consumer('billing').on(OrderChanged, (event, { tx }) => updateOrder(tx, event.data))
      return service.start()
    },
  })
}
