import type { Database } from 'better-sqlite3'
import type { Service } from 'eventseal'
import { type OrderCreated, ordersProducer } from '../generated/index.js'

export function createOrdersTable(db: Database): void {
  db.exec('CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, total INTEGER NOT NULL)')
}

/** Saves the order and its event in one transaction, so there is never one without the other. */
export function placeOrder(service: Service<Database>, order: OrderCreated): Promise<void> {
  return service.transaction(async (tx) => {
    tx.prepare('INSERT INTO orders (id, total) VALUES (?, ?)').run(order.orderId, order.total)
    await ordersProducer(service).orderCreated(tx, order)
  })
}
