import type { Database } from 'better-sqlite3'
import type { Service } from 'eventseal'
import { ordersConsumer } from '../generated/index.js'

export function createInvoicesTable(db: Database): void {
  db.exec('CREATE TABLE IF NOT EXISTS invoices (order_id TEXT NOT NULL, total INTEGER NOT NULL)')
}

/** What a handler writes on `tx` happens once, however often its event is delivered. */
export function addBilling(service: Service<Database>): void {
  ordersConsumer(service, 'billing', {
    orderCreated({ data }, { tx }) {
      tx.prepare('INSERT INTO invoices (order_id, total) VALUES (?, ?)').run(data.orderId, data.total)
    },
  })
}
