import { AsyncLocalStorage } from 'node:async_hooks'
import { mkdirSync } from 'node:fs'
import { dirname } from 'node:path'
import { setImmediate, setTimeout } from 'node:timers/promises'
import Sqlite, { type Database, type Statement } from 'better-sqlite3'
import { EventsealError, messageOf } from '../../contract/errors.js'
import { createLimiter } from '../../support/limiter.js'
import { guardWrites } from './write-guard.js'

const LOCK_WAIT_MS = 30_000

/** The transactions that the running code was called from. */
const enclosing = new AsyncLocalStorage<readonly object[]>()
const connections = new WeakMap<Database, Connection>()

function sqliteCode(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : ''
}

function unavailable(file: string, cause: unknown): EventsealError {
  return new EventsealError('STORE_UNAVAILABLE', `SQLite cannot use ${file}: ${messageOf(cause)}`, { cause })
}

/**
 * One SQLite connection, shared by asynchronous tasks. A transaction belongs to the connection and not to a task, so
 * tasks take turns. Waiting for another process happens on timers, because SQLite's own wait blocks the event loop.
 */
export class Connection {
  readonly db: Database
  readonly #turn = createLimiter(1)
  readonly #statements = new Map<string, Statement<unknown[]>>()
  #transaction: object | undefined
  #configured = false
  #guarded = false

  static of(db: Database): Connection {
    const connection = connections.get(db) ?? new Connection(db)
    connections.set(db, connection)
    return connection
  }

  static open(path: string): Connection {
    try {
      mkdirSync(dirname(path), { recursive: true })
      return Connection.of(new Sqlite(path))
    } catch (cause) {
      throw unavailable(path, cause)
    }
  }

  private constructor(db: Database) {
    this.db = db
  }

  /** Whose transaction is open: the calling task's, another task's, one that the user began, or none. */
  get holder(): 'caller' | 'other' | 'user' | undefined {
    if (this.#transaction) return enclosing.getStore()?.includes(this.#transaction) ? 'caller' : 'other'
    return this.db.inTransaction ? 'user' : undefined
  }

  prepare<Row = unknown>(sql: string): Statement<unknown[], Row> {
    let statement = this.#statements.get(sql)
    if (!statement) {
      statement = this.db.prepare(sql)
      this.#statements.set(sql, statement)
    }
    return statement as Statement<unknown[], Row>
  }

  /** Runs `work` when no other task's transaction is open, so that it sees only what is committed. */
  async read<Result>(work: () => Result): Promise<Result> {
    const { holder } = this
    // No other process can hold a database in memory, so with no transaction open there is nothing to wait for.
    if (holder === 'caller' || (!holder && this.db.memory)) return work()
    return this.#turn(() => this.#whenFree(work))
  }

  /** Runs `work`, which does not await, as one transaction. */
  async write<Result>(work: () => Result): Promise<Result> {
    this.#refuseNesting()
    return this.#turn(() =>
      this.#whenFree(() => {
        this.#begin()
        try {
          const result = work()
          this.#commit()
          return result
        } finally {
          this.#rollBackIfOpen()
        }
      }),
    )
  }

  async transaction<Result>(work: (db: Database) => Promise<Result>): Promise<Result> {
    this.#refuseNesting()
    return this.#turn(async () => {
      // Starting from the event loop lets the code that awaited the last transaction run first, outside this one.
      await setImmediate()
      const transaction = {}
      await this.#whenFree(() => {
        this.#begin()
        this.#transaction = transaction
      })
      if (!this.#guarded) guardWrites(this.db, () => this.holder === 'other')
      this.#guarded = true
      try {
        const result = await enclosing.run([...(enclosing.getStore() ?? []).slice(-8), transaction], work, this.db)
        this.#transaction = undefined
        this.#commit()
        return result
      } catch (error) {
        throw /^SQLITE_(FULL|IOERR)/.test(sqliteCode(error)) ? unavailable(this.db.name, error) : error
      } finally {
        this.#transaction = undefined
        this.#rollBackIfOpen()
      }
    })
  }

  /** Closes the file once the tasks in line have had their turn. */
  close(): Promise<void> {
    return this.#turn(async () => void this.db.close())
  }

  #refuseNesting(): void {
    if (this.holder !== 'caller') return
    throw new EventsealError(
      'NESTED_TRANSACTION',
      'SQLite runs one transaction at a time, so this one would wait for ever for the one that it is inside. Use the outer tx',
    )
  }

  async #whenFree<Result>(work: () => Result): Promise<Result> {
    for (const giveUpAt = Date.now() + LOCK_WAIT_MS; ; await setTimeout(1)) {
      let cause: unknown = 'a transaction that was begun on this connection is still open'
      try {
        if (!this.db.inTransaction) {
          this.#configure()
          return work()
        }
      } catch (error) {
        if (/^SQLITE_(NOTADB|CANTOPEN|READONLY|FULL|IOERR)/.test(sqliteCode(error)))
          throw unavailable(this.db.name, error)
        if (!sqliteCode(error).startsWith('SQLITE_BUSY')) throw error
        cause = error
      }
      if (Date.now() > giveUpAt) throw unavailable(this.db.name, cause)
    }
  }

  #configure(): void {
    if (this.#configured) return
    this.db.pragma('journal_mode = WAL')
    // With less, a power cut could undo a commit whose events have already been sent or acknowledged.
    this.db.pragma('synchronous = FULL')
    this.#configured = true
  }

  #begin(): void {
    const waitMs = Number(this.db.memory ? 0 : this.db.pragma('busy_timeout', { simple: true }))
    if (waitMs > 0) this.db.exec('PRAGMA busy_timeout = 0')
    try {
      this.prepare('BEGIN IMMEDIATE').run()
    } finally {
      if (waitMs > 0) this.db.exec(`PRAGMA busy_timeout = ${waitMs}`)
    }
  }

  #commit(): void {
    if (!this.db.inTransaction) {
      throw new EventsealError('TRANSACTION_ABORTED', 'The transaction was ended before its callback returned')
    }
    this.prepare('COMMIT').run()
  }

  #rollBackIfOpen(): void {
    if (this.db.inTransaction) this.prepare('ROLLBACK').run()
  }
}

/** A file that is opened on first use, and again after it was closed. A user's own connection is never closed. */
export function lazyConnection(target: string | Database): { (): Connection; close(): Promise<void> } {
  let connection: Connection | undefined
  const get = (): Connection => {
    connection ??= typeof target === 'string' ? Connection.open(target) : Connection.of(target)
    return connection
  }
  return Object.assign(get, {
    async close() {
      const closing = connection
      // Closing a database in memory would erase it.
      if (typeof target !== 'string' || !closing || closing.db.memory) return
      connection = undefined
      await closing.close()
    },
  })
}
