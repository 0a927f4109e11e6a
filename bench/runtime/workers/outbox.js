import { atRate, clock, inParallel } from './load.js'
import { nthOrder, updateOrder } from './orders.js'

/** Adds the loads to an outbox, whose `write(order, work)` commits `work` and the event together. */
export function withLoads(outbox) {
  return {
    outboxTable: () => 'outbox',
    ...outbox,
    writeFlatOut: (count, writers) =>
      inParallel(count, writers, (n) => outbox.write(nthOrder(n), (client) => updateOrder(client, nthOrder(n)))),
    /** Gives the moment at which each transaction asked to commit. */
    writeAtRate: (count, perSecond) =>
      atRate(count, perSecond, (n) => outbox.write(nthOrder(n), (client) => updateOrder(client, nthOrder(n)))),
  }
}

/** Runs `work` in a transaction, and gives the moment at which it asked to commit. */
export async function commit(pool, work) {
  const client = await pool.connect()
  await client.query('BEGIN')
  await work(client)
  const askedAt = clock()
  await client.query('COMMIT')
  client.release()
  return askedAt
}
