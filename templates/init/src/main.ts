import { randomUUID } from 'node:crypto'
import { createService } from 'eventseal'
import { localBroker, sqliteStore } from 'eventseal/sqlite'
import { addBilling, createInvoicesTable } from './consumer.js'
import { createOrdersTable, placeOrder } from './producer.js'

async function main(): Promise<void> {
  const service = createService({
    name: 'shop',
    store: sqliteStore('data/shop.db'),
    broker: localBroker('data/broker.db'),
  })
  addBilling(service)
  await service.transaction(createOrdersTable)
  await service.transaction(createInvoicesTable)
  await service.start()

  try {
    const orderId = randomUUID()
    await placeOrder(service, { orderId, total: 4200 })
    console.log(`Placed order ${orderId}.`)

    // A real service keeps running. This one waits for billing, shows the result and stops.
    await service.drain()
    const invoices = await service.transaction((tx) =>
      tx.prepare('SELECT * FROM invoices WHERE order_id = ?').all(orderId),
    )
    console.log('Billing wrote:', invoices)
  } finally {
    await service.stop()
  }
}

main()
