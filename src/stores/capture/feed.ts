import type { Feed, FeedOptions } from '../store.js'
import type { OutboxRow } from '../tables.js'
import { Inflow } from './inflow.js'
import type { ReadLog } from './log.js'
import { Marker, type OutboxTable } from './marker.js'

/** A reading that is still not ready after this many rows from the table is given up, and begun again. */
const MAX_OVERLAP = 200_000

/**
 * Gives a relay its rows from the database's log. The table stays the record of what is unsent: the feed begins by
 * draining it, and changes over once the log has caught up. So it needs no saved place in the log, and a place that
 * is lost, stale or missing loses nothing.
 */
export class CaptureFeed implements Feed {
  readonly #options: FeedOptions
  readonly #table: Feed
  readonly #readLog: ReadLog
  readonly #marker: Marker
  #inflow: Inflow | undefined
  #onLog = false
  #lastWasFull = false
  /** The batches that are not yet done. One from the log has the count of rows to confirm after it. */
  readonly #inHand = new Map<readonly OutboxRow[], number | undefined>()

  constructor(store: OutboxTable, options: FeedOptions, table: Feed, readLog: ReadLog) {
    this.#options = options
    this.#table = table
    this.#readLog = readLog
    this.#marker = new Marker(store, options)
  }

  async next(): Promise<OutboxRow[]> {
    const inflow = this.#inflow
    if (inflow?.failure) throw inflow.failure.error
    if (!inflow || !this.#onLog) return this.#fromTable()
    if (this.#marker.isAuditDue && !(await this.#marker.audit())) return this.#backToTable()
    const rows = inflow.take()
    if (rows.length > 0) this.#inHand.set(rows, inflow.consumed)
    else if (this.#inHand.size === 0) inflow.confirm(inflow.consumed)
    return rows
  }

  async done(rows: readonly OutboxRow[]): Promise<void> {
    const consumed = this.#inHand.get(rows)
    if (consumed !== undefined && this.#onLog) this.#inflow?.confirm(consumed)
    if (consumed === undefined) await this.#table.done(rows)
    else await this.#marker.add(rows.map(({ position }) => position))
    this.#inHand.delete(rows)
  }

  async close(): Promise<void> {
    const inflow = this.#inflow
    const marked = this.#marker.finish(async () => inflow?.untilSeen())
    await Promise.allSettled([this.#stopReading(), marked, this.#table.close()])
  }

  async #fromTable(): Promise<OutboxRow[]> {
    const { limit, maxBytes, wake } = this.#options
    // After a full batch, the table's feed gives what it read ahead, perhaps before the log was ready.
    const isDecisive = this.#inflow?.isReady === true && !this.#lastWasFull
    await this.#marker.flush()
    const rows = await this.#table.next()
    const bytes = rows.reduce((sum, { payload }) => sum + Buffer.byteLength(payload), 0)
    this.#lastWasFull = rows.length >= limit || bytes * 2 >= maxBytes
    if (this.#inflow && this.#inflow.overlap.size > MAX_OVERLAP) await this.#stopReading()
    if (!this.#lastWasFull) this.#inflow ??= new Inflow(this.#readLog, this.#options)
    for (const { position } of rows) this.#inflow?.overlap.add(position)
    this.#onLog = isDecisive && !this.#lastWasFull && this.#inflow?.isReady === true
    if (rows.length > 0) this.#inHand.set(rows, undefined)
    if (this.#onLog) wake()
    return rows
  }

  async #backToTable(): Promise<OutboxRow[]> {
    this.#options.warn('The log has not brought an unsent event. Reading the outbox table until the log catches up')
    await this.#stopReading()
    this.#options.wake()
    // Giving nothing lets the relay finish the batch in hand, which the table's feed would give again.
    return []
  }

  async #stopReading(): Promise<void> {
    const inflow = this.#inflow
    this.#inflow = undefined
    this.#onLog = false
    await inflow?.stop()
  }
}
