import type { Rows } from './rows.js'
import type { OutboxRow } from './tables.js'

/** An event on its way into the outbox. The store gives it its position and sequence. */
export type NewEvent = Omit<OutboxRow, 'position' | 'sequence' | 'sent_at'>

/**
 * Atomic operations on one database, with no policy in them. `Tx` is the user's own transaction handle.
 *
 * Faults of the database itself are raised as an `EventsealError`, with the driver's error as its cause:
 * - `STORE_UNAVAILABLE`: this store's own connection could not be made, or was lost. A commit may or may not have happened.
 * - `TRANSACTION_CONFLICT`: a deadlock, serialisation failure or write conflict rolled the transaction back.
 * - `TRANSACTION_ABORTED`: an earlier error, which the callback swallowed, had already ended the transaction.
 */
export interface Store<Tx> {
  /** How many transactions background work may hold at once, leaving connections for the rest of the program. */
  readonly concurrency: number
  /** Brings the tables up to date. Safe when instances start together, and needs no DDL right when nothing is due. */
  migrate(): Promise<void>
  /** The statements that `migrate` would run on an empty database. */
  migrationScript(): string
  /** Runs `work` once. Commits if it resolves; if it rejects, rolls back and rethrows, unless a fault above is the cause. */
  transaction<Result>(work: (tx: Tx) => Promise<Result>): Promise<Result>
  /** False once a transaction from `transaction` is known to have ended, so that a write on `tx` would stand alone. */
  isOpen(tx: Tx): boolean
  /** True where `tx` may commit without awaiting anything, so that only a synchronous throw can stop it. */
  isSynchronous?(tx: Tx): boolean
  /** Row operations inside `tx`; without it, each stands alone and sees only what is committed. */
  rows(tx?: Tx): Rows

  /**
   * Adds events to the outbox, in `tx`. An event with a key takes the next sequence of its source, topic and key from a
   * counter that stays locked until commit, so within a key, position order is commit order. Counters are locked in sorted order.
   *
   * @throws {EventsealError} `NO_TRANSACTION` if `tx` is not an open transaction.
   */
  append(tx: Tx, events: readonly NewEvent[]): Promise<void>
  /** The first committed, unsent rows of a source by position, other than `skip`. Stops early once it has `maxBytes` of payload. */
  unsent(source: string, options: UnsentOptions): Promise<OutboxRow[]>
  /** Marks rows as sent if `fence.token` still holds the lease `fence.name`, and says whether it does. */
  markSent(positions: readonly number[], at: number, fence: Fence, tx?: Tx): Promise<boolean>

  /** Reads the outbox from the database's log of changes, where it has one. */
  readonly changes?: ChangeCapture

  /** Tells other processes that a source has new events. Best effort, and never part of a transaction. */
  notify?(source: string): void
  /** Calls `wake` on another process's `notify`, until the returned function is called. */
  listen?(source: string, wake: () => void): () => Promise<void>
  /** Closes what the store itself opened. A later call opens it again. */
  close(): Promise<void>
}

export interface UnsentOptions {
  readonly limit: number
  readonly maxBytes: number
  readonly skip: readonly number[]
  /** Rows may have been made unsent again since the last call, so nothing that it showed may be relied on. */
  readonly afresh?: boolean
}

/** Hands a relay its unsent rows. After any failure the relay closes it and opens another. */
export interface Feed {
  /** The next rows, in commit order within each key, or none if none is ready. */
  next(): Promise<OutboxRow[]>
  /**
   * The broker has these rows, which `next` gave, or they are in their lanes. Called in order, one call at a time, and
   * perhaps while later rows are being sent.
   *
   * @throws {EventsealError} `LEASE_LOST` if another relay has taken over.
   */
  done(rows: readonly OutboxRow[]): Promise<void>
  close(): Promise<void>
}

export interface FeedOptions {
  readonly source: string
  readonly fence: Fence
  /** The most rows, and about the most bytes of payload, that `next` gives. */
  readonly limit: number
  readonly maxBytes: number
  /** The time to mark rows with. */
  now(): number
  /** Tells the relay that `next` has rows. */
  wake(): void
  /** Tells the operator of something that the feed has recovered from. */
  warn(message: string): void
}

export interface ChangeCapture {
  /** `table` opens a feed that polls the outbox, for rows that the log no longer has. */
  open(options: FeedOptions, table: () => Feed): Promise<Feed>
  /** How much log the database keeps for this source's relay, if it keeps any. */
  retainedBytes(source: string): Promise<number | undefined>
  /** Removes what `open` set up, and says whether there was anything. */
  remove(source: string): Promise<boolean>
}

export interface Fence {
  readonly name: string
  readonly token: number
}
