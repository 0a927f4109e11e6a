import type { Database, Statement } from 'better-sqlite3'
import { EventsealError } from '../../contract/errors.js'

const guards = new WeakMap<Database, () => boolean>()
const guardedPrototypes = new WeakSet<object>()

function refuseIfForeign(db: Database): void {
  if (!guards.get(db)?.()) return
  throw new EventsealError(
    'FOREIGN_TRANSACTION',
    "Another task's transaction is open on this SQLite connection, and would take this write with it if it rolled back. Write inside service.transaction(), which waits its turn",
  )
}

/**
 * Refuses writes on `db` while `isForeign` holds. A write that one request made while another's transaction awaited
 * would otherwise join it, and vanish with its rollback. Statements may have been prepared before the store was
 * made, so the check sits on their prototype; other connections pass straight through it.
 */
export function guardWrites(db: Database, isForeign: () => boolean): void {
  guards.set(db, isForeign)
  const exec = db.exec
  db.exec = (sql) => {
    refuseIfForeign(db)
    return exec.call(db, sql)
  }

  const prototype = Object.getPrototypeOf(db.prepare('SELECT 1'))
  if (guardedPrototypes.has(prototype)) return
  guardedPrototypes.add(prototype)
  for (const method of ['run', 'get', 'all', 'iterate']) {
    const original = prototype[method]
    prototype[method] = function (this: Statement, ...parameters: unknown[]): unknown {
      if (!this.readonly) refuseIfForeign(this.database)
      return original.apply(this, parameters)
    }
  }
}
