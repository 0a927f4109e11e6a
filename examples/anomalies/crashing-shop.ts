// Takes orders five at a time, and is killed just after it has committed the last five.
import { OrderCreated } from '../../generated/index.js'
import { SHOP_SQL, saveOrder } from './shop.js'
import { ids, Stage } from './stage.js'

const { place, isCured } = JSON.parse(process.env.SCENE ?? '')
const stage = new Stage(place)
const broker = stage.broker()
const { service } = stage.actor('shop', SHOP_SQL, broker)
await service.start()

for (const wave of ['a', 'b', 'c', 'last']) {
  const events = await service.transaction(async (tx) => {
    const events = ids(wave, 5).map((orderId) => saveOrder(tx, orderId))
    if (isCured) for (const event of events) await service.publish(tx, OrderCreated, event)
    return events
  })
  if (wave === 'last') process.kill(process.pid, 'SIGKILL')
  if (isCured) continue
  const { topic } = OrderCreated
  await broker.send(events.map((event) => ({ topic, key: event.orderId, value: JSON.stringify(event), headers: {} })))
}
