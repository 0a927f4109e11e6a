import type { Database } from 'better-sqlite3'
import { EventsealError, messageOf } from '../../contract/errors.js'
import { appliedMigrations, type MigrationRow, migrations, notMigrated, pendingMigrations } from '../migrations.js'
import { migrationSql } from '../sql/ddl.js'
import type { Store } from '../store.js'
import { Connection, lazyConnection } from './connection.js'
import { append, markSent, unsent } from './outbox.js'
import { type Access, sqliteDialect, sqliteRows } from './rows.js'

function connectionOf(tx: Database): Connection | undefined {
  return typeof tx?.pragma === 'function' ? Connection.of(tx) : undefined
}

/** Runs `work`, and says what to do when it fails for want of eventseal's tables. */
function onTables<Result>(connection: Connection, work: (connection: Connection) => Result): Result {
  try {
    return work(connection)
  } catch (error) {
    throw messageOf(error).startsWith('no such table: eventseal_') ? notMigrated(error) : error
  }
}

function inside<Result>(tx: Database, work: (connection: Connection) => Result): Result {
  const connection = connectionOf(tx)
  const holder = connection?.holder
  if (!connection || !tx.inTransaction || holder === 'other') {
    throw new EventsealError(
      'NO_TRANSACTION',
      'This needs a transaction that the caller has open. Pass the tx of service.transaction(), or call it inside db.transaction()',
    )
  }
  return onTables(connection, work)
}

function appliedIn(connection: Connection): MigrationRow[] {
  const exists = connection.prepare('SELECT 1 FROM sqlite_schema WHERE name = ?').get(appliedMigrations.name)
  if (!exists) return []
  return connection.prepare<MigrationRow>(`SELECT * FROM ${appliedMigrations.name}`).safeIntegers(false).all()
}

/**
 * Keeps eventseal's tables in a SQLite database: a file's path, or your own better-sqlite3 connection, which it
 * switches to WAL mode with `synchronous = FULL`. Several processes may share the file.
 */
export function sqliteStore(database: string | Database): Store<Database> {
  const own = lazyConnection(database)

  const access = (tx: Database | undefined): Access =>
    tx === undefined
      ? async (kind, work) => {
          const connection = own()
          return connection[kind](() => onTables(connection, work))
        }
      : async (_, work) => inside(tx, work)
  const alone = access(undefined)

  return {
    concurrency: 1,
    async migrate() {
      if (pendingMigrations(await alone('read', appliedIn)).length === 0) return
      await alone('write', (connection) => {
        connection.db.exec(migrationSql(pendingMigrations(appliedIn(connection)), sqliteDialect))
      })
    },
    migrationScript: () => migrationSql(migrations, sqliteDialect),
    transaction: async (work) => own().transaction(work),
    isOpen: (tx) => tx.inTransaction,
    isSynchronous: (tx) => {
      const holder = connectionOf(tx)?.holder
      return holder === 'user' || holder === 'other'
    },
    rows: (tx) => sqliteRows(access(tx)),
    // Not async: inside db.transaction() the rows must be written, or the failure thrown, before this returns.
    append: (tx, events) => Promise.resolve(inside(tx, (connection) => append(connection, events))),
    unsent: (source, options) => alone('read', (connection) => unsent(connection, source, options)),
    markSent: (positions, at, fence, tx) =>
      access(tx)('write', (connection) => markSent(connection, positions, at, fence)),
    close: own.close,
  }
}
