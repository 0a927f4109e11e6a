import Sqlite, { type Database } from 'better-sqlite3'
import { EventsealError, messageOf } from '../../contract/errors.js'
import { quote, quoteAll } from '../../stores/sql/statements.js'
import { sqliteStore } from '../../stores/sqlite/store.js'

/** Makes a database as it was when this was called, or gives false if it cannot. */
type Restore = () => boolean

/** A database in memory with eventseal's tables, and whatever `sql` adds. */
export function openDatabase(service: string, sql: string): Database {
  const db = new Sqlite(':memory:')
  db.exec(sqliteStore(db).migrationScript())
  try {
    return db.exec(sql)
  } catch (cause) {
    throw new EventsealError('OPTION_INVALID', `The sql of ${service} failed: ${messageOf(cause)}`, { cause })
  }
}

function snapshot(db: Database): Restore {
  const schema = db.prepare<[], { type: string; name: string; rootpage: number }>('SELECT * FROM sqlite_schema').all()
  // Emptying and refilling the tables would fire triggers, and corrupt what a virtual table keeps.
  if (schema.some(({ type, rootpage }) => type === 'trigger' || (type === 'table' && !rootpage))) return () => false
  const versions = ['main', 'temp'].map((name) => db.prepare(`PRAGMA ${name}.schema_version`).pluck())
  const version = (): string => versions.map((statement) => statement.get()).join()
  const original = version()

  const names = schema.filter(({ type }) => type === 'table').map(({ name }) => name)
  // Inserting into other tables writes to sqlite_sequence, so that comes last.
  const groups = [names.filter((name) => name !== 'sqlite_sequence'), ['sqlite_sequence']].map((group) =>
    group.map((name) => {
      const columns = db.prepare<[string], string>('SELECT name FROM pragma_table_info(?)').pluck().all(name)
      return {
        rows: db
          .prepare<[], unknown[]>(`SELECT ${quoteAll(columns)} FROM ${quote(name)}`)
          .raw()
          .safeIntegers()
          .all(),
        empty: db.prepare(`DELETE FROM ${quote(name)}`),
        insert: db.prepare(`INSERT INTO ${quote(name)} (${quoteAll(columns)}) VALUES (${columns.map(() => '?')})`),
      }
    }),
  )
  const hasForeignKeys = names.some((name) => db.prepare('SELECT 1 FROM pragma_foreign_key_list(?)').get(name))
  const refill = db.transaction(() => {
    // This has SQLite prepare every statement again, so only tables that need it pay for it.
    if (hasForeignKeys) db.exec('PRAGMA defer_foreign_keys = ON')
    for (const tables of groups) {
      for (const { empty } of tables) empty.run()
      for (const { rows, insert } of tables) for (const row of rows) insert.run(row)
    }
  })
  return () => {
    if (!db.open || db.inTransaction || version() !== original) return false
    refill()
    return true
  }
}

/** Hands each schedule the databases of the one before, restored, so that their statements stay prepared. */
export class ReusedDatabases {
  readonly #known = new Map<string, { sql: string; db: Database; restore: Restore }>()

  open(service: string, sql: string): Database {
    const known = this.#known.get(service)
    if (known?.sql === sql && known.restore()) return known.db
    known?.db.close()
    const db = openDatabase(service, sql)
    let restore: Restore | undefined
    // A snapshot costs more than a new database, so a service that changes its schema as it runs gets no second one.
    if (known?.sql !== sql) restore = snapshot(db)
    this.#known.set(service, { sql, db, restore: restore ?? (() => false) })
    return db
  }

  close(): void {
    for (const { db } of this.#known.values()) db.close()
  }
}
