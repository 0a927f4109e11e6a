import type { Writers } from './writers.js'

const LOOK_MS = 100
/** A row that someone marks as unsent again lies below the floor, and is found by the next read from the start. */
const FROM_THE_START_MS = 5000

/** A read may begin at `position`, provided that the anchor row is still there: a failover or restore can undo both. */
export interface Start {
  readonly position: number
  readonly anchor: Writers['newest']
}

const THE_START: Start = { position: Number.MIN_SAFE_INTEGER, anchor: undefined }

/**
 * A position below which no unsent row of a source exists or can still appear. While a long transaction is open
 * anywhere, sent rows stay in the index of unsent ones, and without a floor each poll would walk over them all.
 */
export class Floor {
  readonly #writersNow: () => Promise<Writers>
  #start = THE_START
  /** Every transaction that drew a position below this row's has ended. */
  #settled: Writers['newest']
  #awaited: Writers | undefined
  #sawRows = false
  #lookAt = 0
  #fromTheStartAt = 0

  constructor(writersNow: () => Promise<Writers>) {
    this.#writersNow = writersNow
  }

  /** `read` gives the first unsent rows from a start, by position, other than `skip`. */
  async read<Row extends { position: number }>(
    skip: readonly number[],
    read: (start: Start) => Promise<Row[]>,
  ): Promise<Row[]> {
    const now = performance.now()
    if (this.#sawRows && now >= this.#lookAt) await this.#look(now)
    const isDue = now >= this.#fromTheStartAt
    if (isDue) this.#fromTheStartAt = now + FROM_THE_START_MS
    // Only a read that begins after a row has settled sees all that lies below it.
    const anchor = this.#settled
    const rows = await read(isDue ? THE_START : this.#start)
    this.#sawRows ||= rows.length > 0
    if (anchor) {
      const first = Math.min(rows[0]?.position ?? anchor.position, anchor.position)
      this.#start = { position: skip.reduce((least, position) => Math.min(least, position), first), anchor }
    }
    return rows
  }

  async #look(now: number): Promise<void> {
    this.#lookAt = Number.POSITIVE_INFINITY
    try {
      const writers = await this.#writersNow()
      if (this.#awaited && !this.#awaited.haveEndedBy(writers)) return
      const isQuiet = writers.haveEndedBy(writers)
      this.#settled = (isQuiet ? writers : this.#awaited)?.newest
      this.#awaited = isQuiet ? undefined : writers
      this.#sawRows = !isQuiet
    } finally {
      this.#lookAt = now + LOOK_MS
    }
  }
}
