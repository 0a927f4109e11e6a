import type { OutboxRow } from '../tables.js'

/** Takes one source's new rows from the database's log, in commit order. */
export interface Sink {
  /** False asks for a pause, until `resume`. */
  push(row: OutboxRow): boolean
  /** From now on, each committed row either can be read from the table or will be pushed. */
  ready(): void
}

/** A reading of the log, from about the moment that it began. */
export interface Reading {
  /** Rejects when the reading fails, and resolves once it has been stopped. */
  readonly ended: Promise<void>
  resume(): void
  /** The first `count` rows that were pushed, and all that came before the reading, are no longer needed. */
  confirm?(count: number): void
  /** Where the log can run ahead of the table: waits a short while for the table to show the rows that were pushed. */
  untilSeen?(): Promise<void>
}

export type ReadLog = (sink: Sink, signal: AbortSignal) => Reading
