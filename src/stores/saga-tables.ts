import type { Table } from './rows.js'

/** `queued` waits for a semantic lock. The last two are the endings. */
export type SagaState = 'queued' | 'running' | 'compensating' | 'completed' | 'compensated'

export const UNFINISHED = ['queued', 'running', 'compensating'] as const

/** One saga. Clean-up empties the row and never removes it, so that a key starts its saga only once. */
export interface SagaRow {
  /** A hash of the service, saga and key. */
  id: string
  service: string
  saga: string
  key: string
  version: number
  state: SagaState
  /** The name, version and steps that the saga runs on. Null once it has ended. */
  definition: string | null
  step: string | null
  /** When it next has something to do, or times out. Null while it waits for a lock, and once it has ended. */
  due_at: number | null
  /** Since when it has needed attention. */
  flagged_at: number | null
  started_at: number
  /** This and the next two are null after clean-up. */
  ended_at: number | null
  input: string | null
  /** The results, the awaited reply and the history, as JSON. */
  progress: string | null
}

export const sagas: Table<SagaRow> = {
  name: 'eventseal_sagas',
  columns: {
    id: 'text',
    service: 'text',
    saga: 'text',
    key: 'text',
    version: 'integer',
    state: 'text',
    definition: 'text?',
    step: 'text?',
    due_at: 'integer?',
    flagged_at: 'integer?',
    started_at: 'integer',
    ended_at: 'integer?',
    input: 'text?',
    progress: 'text?',
  },
  primaryKey: ['id'],
  indexes: [
    { name: 'due', columns: ['service', 'due_at'], only: { column: 'due_at', isNull: false } },
    // The state comes first so that no query planner can take this index, and every waiting saga, for the one above.
    { name: 'live', columns: ['state', 'service', 'definition'], only: { column: 'definition', isNull: false } },
    { name: 'flagged', columns: ['service', 'flagged_at'], only: { column: 'flagged_at', isNull: false } },
    { name: 'ended', columns: ['service', 'ended_at'], only: { column: 'ended_at', isNull: false } },
  ],
}

/** A semantic lock that is held. */
export interface LockRow {
  service: string
  entity: string
  /** A saga's id. */
  holder: string
  /** How many sagas have had to queue for it since it was last free. */
  tickets: number
}

export const locks: Table<LockRow> = {
  name: 'eventseal_saga_locks',
  columns: { service: 'text', entity: 'text', holder: 'text', tickets: 'integer' },
  primaryKey: ['service', 'entity'],
}

/** A saga in the queue for a lock. */
export const waiters: Table<{ service: string; entity: string; ticket: number; saga_id: string }> = {
  name: 'eventseal_saga_waiters',
  columns: { service: 'text', entity: 'text', ticket: 'integer', saga_id: 'text' },
  primaryKey: ['service', 'entity', 'ticket'],
}

/** What a participant did with a saga's command. */
export interface CallRow {
  service: string
  call: string
  /** The answer, as JSON. Null for a command that was cancelled before it ran. */
  answer: string | null
  /** Null for a cancelled command, which is remembered for good. */
  answered_at: number | null
  /** The event id of a cancelled command, until it is known not to be parked. */
  cancelled_event: string | null
}

export const calls: Table<CallRow> = {
  name: 'eventseal_saga_calls',
  columns: { service: 'text', call: 'text', answer: 'text?', answered_at: 'integer?', cancelled_event: 'text?' },
  primaryKey: ['service', 'call'],
  indexes: [
    { name: 'age', columns: ['service', 'answered_at'], only: { column: 'answered_at', isNull: false } },
    { name: 'cancelled', columns: ['service', 'cancelled_event'], only: { column: 'cancelled_event', isNull: false } },
  ],
}

/** The pending version of a record in a table of the user's. */
export const pendingVersions: Table<{ table_name: string; key: string; owner: string; change: string }> = {
  name: 'eventseal_pending_versions',
  columns: { table_name: 'text', key: 'text', owner: 'text', change: 'text' },
  primaryKey: ['table_name', 'key'],
}

export const sagaTables = [sagas, locks, waiters, calls, pendingVersions]
