import { EventsealError } from '../contract/errors.js'
import type { AnyTable, Table } from './rows.js'
import { sagaTables } from './saga-tables.js'
import { counters, handlers, held, inbox, lanes, leases, marks, outbox, receipts } from './tables.js'

export interface Migration {
  readonly version: number
  /** The oldest version whose code can still run once this one is applied. */
  readonly oldestReader: number
  readonly tables: readonly AnyTable[]
}

export interface MigrationRow {
  version: number
  oldest_reader: number
}

export const appliedMigrations: Table<MigrationRow> = {
  name: 'eventseal_migrations',
  columns: { version: 'integer', oldest_reader: 'integer' },
  primaryKey: ['version'],
}

/** A released migration, and each table that it names, never changes: a change is a new entry. */
export const migrations: readonly Migration[] = [
  {
    version: 1,
    oldestReader: 1,
    tables: [outbox, counters, leases, inbox, marks, lanes, held, handlers, ...sagaTables],
  },
  { version: 2, oldestReader: 1, tables: [receipts] },
]

/** The migrations still to run. Refuses tables that a newer eventseal has changed beyond what this one can read. */
export function pendingMigrations(applied: readonly MigrationRow[]): Migration[] {
  const known = Math.max(...migrations.map(({ version }) => version))
  const newer = applied.find((row) => row.oldest_reader > known)
  if (newer) {
    throw new EventsealError(
      'STORE_TOO_NEW',
      `The eventseal tables are at version ${newer.version}, which this eventseal (version ${known}) cannot use. Upgrade the package.`,
    )
  }
  return migrations.filter(({ version }) => !applied.some((row) => row.version === version))
}

export function notMigrated(cause: unknown): EventsealError {
  return new EventsealError(
    'NOT_MIGRATED',
    'The eventseal tables are missing. Call service.migrate() or service.start() first, or run: eventseal migrate',
    { cause },
  )
}
