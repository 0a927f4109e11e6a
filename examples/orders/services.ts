import type { Database } from 'better-sqlite3'
import type { Service } from 'eventseal'
import { type OrderCreated, type OrderLine, ordersConsumer, ordersProducer } from '../../generated/index.js'

export const ORDERS_SQL = 'CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT NOT NULL)'

/** Step 1: takes the order. It then only follows what the others say. */
export function orders(service: Service<Database>): (order: OrderCreated) => Promise<void> {
  const announce = ordersProducer(service)
  ordersConsumer(service, 'status', {
    orderPaid({ data }, { tx }) {
      // Only one source's events are ordered, so the warehouse's cancellation may have been applied first.
      tx.prepare("UPDATE orders SET status = 'paid' WHERE id = ? AND status = 'placed'").run(data.orderId)
    },
    orderCancelled({ data }, { tx }) {
      tx.prepare('UPDATE orders SET status = ? WHERE id = ?').run(`cancelled: ${data.reason}`, data.orderId)
    },
  })
  return (order) =>
    service.transaction(async (tx) => {
      tx.prepare("INSERT INTO orders VALUES (?, 'placed')").run(order.orderId)
      await announce.orderCreated(tx, order)
    })
}

export const BILLING_SQL = `
  CREATE TABLE accounts (id TEXT PRIMARY KEY, balance INTEGER NOT NULL);
  CREATE TABLE charges (order_id TEXT PRIMARY KEY, customer_id TEXT NOT NULL)`

/** Step 2: charges the customer. The compensation gives the money back. */
export function billing(service: Service<Database>): void {
  const announce = ordersProducer(service)
  ordersConsumer(service, 'payments', {
    async orderCreated({ data: { orderId, customerId, total } }, { tx, idempotencyKey: paymentId }) {
      const { changes } = tx
        .prepare('UPDATE accounts SET balance = balance - :amount WHERE id = :customerId AND balance >= :amount')
        .run({ customerId, amount: total.amount })
      if (changes === 0) return announce.orderCancelled(tx, { orderId, reason: 'payment-failed' })
      tx.prepare('INSERT INTO charges VALUES (?, ?)').run(orderId, customerId)
      return announce.orderPaid(tx, { orderId, paymentId, paid: total })
    },
    orderCancelled({ data: { orderId, refundDue } }, { tx }) {
      const customerId = tx.prepare('DELETE FROM charges WHERE order_id = ? RETURNING customer_id').pluck().get(orderId)
      if (!customerId || !refundDue) return
      tx.prepare('UPDATE accounts SET balance = balance + ? WHERE id = ?').run(refundDue.amount, customerId)
    },
  })
}

export const WAREHOUSE_SQL = `
  CREATE TABLE stock (id TEXT PRIMARY KEY, units INTEGER NOT NULL);
  CREATE TABLE picks (order_id TEXT NOT NULL, product_id TEXT NOT NULL, units INTEGER NOT NULL)`

/** Step 3: takes the goods of a paid order from stock, or cancels the order, which sets off the compensation. */
export function warehouse(service: Service<Database>): void {
  const announce = ordersProducer(service)
  ordersConsumer(service, 'picking', {
    orderCreated({ data: { orderId, lines } }, { tx }) {
      const insert = tx.prepare('INSERT INTO picks VALUES (?, ?, ?)')
      for (const { productId, quantity } of lines) insert.run(orderId, productId, quantity)
    },
    async orderPaid({ data: { orderId, paid } }, { tx }) {
      const picks = tx
        .prepare<[string], Pick<OrderLine, 'productId' | 'quantity'> & { inStock: number }>(
          `SELECT product_id AS productId, sum(picks.units) AS quantity, coalesce(stock.units, 0) AS inStock
           FROM picks LEFT JOIN stock ON stock.id = product_id WHERE order_id = ? GROUP BY product_id`,
        )
        .all(orderId)
      // The two events have different sources. Throwing keeps this one until the other has been applied.
      if (picks.length === 0) throw new Error('The order is not known here yet')
      if (picks.some(({ quantity, inStock }) => quantity > inStock)) {
        await announce.orderCancelled(tx, { orderId, reason: 'out-of-stock', refundDue: paid })
        return
      }
      const take = tx.prepare('UPDATE stock SET units = units - ? WHERE id = ?')
      for (const { productId, quantity } of picks) take.run(quantity, productId)
    },
  })
}
