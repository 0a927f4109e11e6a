import type { FeedOptions } from '../store.js'
import type { OutboxRow } from '../tables.js'
import type { Reading, ReadLog } from './log.js'

/** The rows that one reading of the log has given and the relay has yet to take. It holds about two batches at most. */
export class Inflow {
  /** Rows that the relay had from the table while the reading began, which the log may give too. */
  readonly overlap = new Set<number>()
  isReady = false
  failure: { error: unknown } | undefined
  /** How many rows of the reading were taken, or left out as overlap. */
  consumed = 0
  readonly #options: FeedOptions
  readonly #stop = new AbortController()
  readonly #reading: Reading
  readonly #ended: Promise<void>
  readonly #queue: OutboxRow[] = []
  #bytes = 0

  constructor(readLog: ReadLog, options: FeedOptions) {
    this.#options = options
    const { limit, maxBytes, wake } = options
    const push = (row: OutboxRow): boolean => {
      this.#bytes += row.payload.length
      if (this.#queue.push(row) === 1) wake()
      return this.#queue.length < 2 * limit && this.#bytes < 2 * maxBytes
    }
    const ready = (): void => {
      this.isReady = true
      wake()
    }
    this.#reading = readLog({ push, ready }, this.#stop.signal)
    this.#ended = this.#reading.ended.catch((error: unknown) => {
      this.failure = { error }
      wake()
    })
  }

  take(): OutboxRow[] {
    const { limit, maxBytes } = this.#options
    const rows: OutboxRow[] = []
    let count = 0
    let bytes = 0
    for (const row of this.#queue) {
      if (rows.length >= limit || bytes >= maxBytes) break
      count++
      this.#bytes -= row.payload.length
      if (this.overlap.delete(row.position)) continue
      rows.push(row)
      bytes += row.payload.length
    }
    this.#queue.splice(0, count)
    this.consumed += count
    if (this.#queue.length < 2 * limit && this.#bytes < 2 * maxBytes) this.#reading.resume()
    return rows
  }

  confirm(count: number): void {
    this.#reading.confirm?.(count)
  }

  async untilSeen(): Promise<void> {
    await this.#reading.untilSeen?.()
  }

  stop(): Promise<void> {
    this.#stop.abort()
    return this.#ended
  }
}
