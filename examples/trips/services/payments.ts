import { type Counter, counter, type Service, type Store } from 'eventseal'
import {
  ChargeAccepted,
  ChargeDeclined,
  ChargePayment,
  RefundAccepted,
  RefundPayment,
  tripsProducer,
} from '../../../generated/index.js'

export const PAYMENTS_SQL = 'CREATE TABLE IF NOT EXISTS accounts (id TEXT PRIMARY KEY, balance INTEGER NOT NULL)'

/** Owns the travellers' money. */
export function paymentService<Tx>(
  service: Service<Tx>,
  store: Store<Tx>,
  balances: Counter<Tx> = counter(store, { table: 'accounts', key: 'id', column: 'balance', floor: 0 }),
): void {
  const announce = tripsProducer(service)
  service
    .participant('accounts')
    .on(ChargePayment, async ({ data }, { tx, idempotencyKey: paymentId, reply, refuse }) => {
      const { tripId, userId, price } = data
      if (!(await balances.tryAdd(tx, userId, -price.amount))) return refuse(ChargeDeclined, { tripId })
      await announce.paymentCharged(tx, { tripId, userId, paymentId, charged: price })
      return reply(ChargeAccepted, { tripId, paymentId })
    })
    .on(RefundPayment, async ({ data }, { tx, idempotencyKey: paymentId, reply }) => {
      const { tripId, userId, price } = data
      await balances.add(tx, userId, price.amount)
      await announce.paymentRefunded(tx, { tripId, userId, paymentId, refunded: price })
      return reply(RefundAccepted, { tripId })
    })
}
