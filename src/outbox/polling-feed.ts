import { leaseLost } from '../stores/faults.js'
import type { Feed, FeedOptions, Store } from '../stores/store.js'
import type { OutboxRow } from '../stores/tables.js'

/**
 * Reads unsent rows from the table. It keeps no cursor, because positions become visible out of order: each read starts
 * from the oldest unsent row, and leaves out only those that it has handed over and not yet marked.
 */
export function pollingFeed<Tx>(store: Store<Tx>, { source, fence, limit, maxBytes, now }: FeedOptions): Feed {
  /** Positions alone are kept, so that rows can be collected as soon as they are sent. */
  const positionsOf = new WeakMap<readonly OutboxRow[], number[]>()
  const inHand = new Set<number[]>()
  let ahead: Promise<OutboxRow[]> | undefined
  let reads = 0

  const read = (): Promise<OutboxRow[]> =>
    store.unsent(source, { limit, maxBytes, skip: ([] as number[]).concat(...inHand), afresh: reads++ === 0 })

  const isFull = (rows: readonly OutboxRow[]): boolean =>
    rows.length >= limit || rows.reduce((bytes, row) => bytes + row.payload.length, 0) * 2 >= maxBytes

  const mark = async (positions: number[]): Promise<void> => {
    if (!(await store.markSent(positions, now(), fence))) throw leaseLost(fence)
    inHand.delete(positions)
  }

  return {
    async next() {
      const readAhead = await ahead
      ahead = undefined
      const rows = readAhead?.length ? readAhead : await read()
      if (rows.length === 0) return rows
      const positions = rows.map((row) => row.position)
      positionsOf.set(rows, positions)
      inHand.add(positions)
      if (isFull(rows)) {
        ahead = read()
        // The next call reports a failure.
        ahead.catch(() => {})
      }
      return rows
    },
    done: (rows) => mark(positionsOf.get(rows) ?? []),
    async close() {
      await Promise.allSettled([ahead])
    },
  }
}
