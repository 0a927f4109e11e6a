// The steps of a service's life that have no peer to race, on any store and broker. Each waits for its own end.
import { setTimeout as sleep } from 'node:timers/promises'
import { defineEvent } from 'eventseal/contract'
import { atRate, clock, inParallel } from './load.js'
import { KEYS, nthOrder, updateOrder } from './orders.js'
import { openService, orderEvent } from './service.js'

const FILL_SIZE = 500
const STALL_LIMIT_MS = 30_000
const silent = { debug() {}, info() {}, warn() {}, error() {} }

/** A handler's one write, in each store. */
function writerFor(address, db) {
  if (address.startsWith('postgres:')) return updateOrder
  if (address.startsWith('mongodb:')) {
    const orders = db.collection('orders')
    return (session, { orderId, version }) =>
      orders.updateOne({ _id: orderId }, { $set: { version } }, { session, upsert: true })
  }
  db.exec('CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, version INTEGER NOT NULL)')
  const upsert = db.prepare('INSERT INTO orders VALUES (?, ?) ON CONFLICT DO UPDATE SET version = excluded.version')
  return (_, { orderId, version }) => upsert.run(orderId, version)
}

/** Waits until `progress` reaches `count`. */
async function reach(count, progress, pollMs = 5) {
  for (let done = 0, movedAt = clock(); done < count; await sleep(pollMs)) {
    const now = await progress()
    if (now > done) movedAt = clock()
    else if (clock() - movedAt > STALL_LIMIT_MS) throw new Error(`It stopped at ${done} of ${count}`)
    done = now
  }
}

export default async function paths({ options, keys = KEYS, ...settings }) {
  const { db, service } = await openService(settings, { logger: silent, ...options })
  const OrderChanged = orderEvent('OrderChanged', settings.topic)
  const write = writerFor(settings.database, db)

  function declareConsumer() {
    const versions = new Map()
    service.consumer('billing').on(OrderChanged, ({ data }, { tx }) => {
      // A batch that is rolled back runs again, so a version may repeat, but none may be skipped.
      if (data.version > (versions.get(data.orderId) ?? 0) + 1) process.exit(1)
      versions.set(data.orderId, data.version)
      return write(tx, data)
    })
  }
  const transact = (n) =>
    service.transaction(async (tx) => {
      await write(tx, nthOrder(n, keys))
      await service.publish(tx, OrderChanged, nthOrder(n, keys))
    })

  return {
    transact: (count, writers) => inParallel(count, writers, transact),
    fill: (count) =>
      inParallel(count / FILL_SIZE, 1, (batch) => {
        const event = (_, n) => ({ type: OrderChanged, data: nthOrder(batch * FILL_SIZE + n, keys) })
        return service.transaction((tx) => service.publishAll(tx, Array.from({ length: FILL_SIZE }, event)))
      }),
    async relay(count) {
      await service.start()
      await reach(count, () => service.counts.sent)
    },
    async consume(count) {
      declareConsumer()
      await service.start()
      await reach(count, () => service.counts.applied)
    },
    /** Reads the events with a contract that they break. */
    async park(count) {
      const payload = { type: 'object', required: ['total'], properties: { total: { type: 'integer' } } }
      service.consumer('billing').on(defineEvent({ name: 'OrderChanged', topic: settings.topic, payload }), () => {})
      await service.start()
      await reach(count, () => service.counts.parked)
    },
    async fail(count) {
      service.consumer('failing', { maxAttempts: 1 }).on(OrderChanged, () => Promise.reject(new Error('no')))
      await service.start()
      await reach(count, () => service.counts.parked)
    },
    async replay(count) {
      declareConsumer()
      await service.start()
      await service.parked.replay({ all: true })
      await reach(count, () => service.counts.applied)
    },
    /** Runs 200 transactions a second, through to a consumer, until clean-up has removed every row from before `time`. */
    async cleanUp(time) {
      declareConsumer()
      await service.start()
      const old = `SELECT (SELECT min(sent_at) FROM eventseal_outbox) < $1
        OR (SELECT min(seen_at) FROM eventseal_inbox WHERE consumer = 'orders/billing') < $1 AS remain`
      const tookMs = []
      for (let begun = 0; (await db.query(old, [time])).rows[0].remain; ) {
        await atRate(20, 200, async () => {
          const startedAt = clock()
          await transact(begun++)
          tookMs.push(clock() - startedAt)
        })
      }
      return tookMs
    },
    stop: () => service.stop(),
  }
}
