import type { Database } from 'better-sqlite3'
import type { OrderCreated } from '../../generated/index.js'

export const SHOP_SQL = 'CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY)'

/** Saves an order, and gives the event that tells of it. */
export function saveOrder(tx: Database, orderId: string): OrderCreated {
  tx.prepare('INSERT INTO orders VALUES (?)').run(orderId)
  const total = { amount: 1500, currency: 'EUR' }
  return { orderId, customerId: 'ada', total, lines: [{ productId: 'lamp', quantity: 1, unitPrice: total }] }
}
