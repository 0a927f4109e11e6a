import type { ClientSession, Db } from 'mongodb'
import { hasCode } from '../../contract/errors.js'
import { invalidOption } from '../../support/settings.js'
import { aborted, misused } from '../faults.js'
import { migrations } from '../migrations.js'
import type { Rows } from '../rows.js'
import type { ChangeCapture, Fence, NewEvent, Store, UnsentOptions } from '../store.js'
import { leases, type OutboxRow, outbox } from '../tables.js'
import { mongoChanges } from './changes.js'
import { Database, requireTransaction } from './database.js'
import { briefly, OPERATION_MS, within } from './deadline.js'
import { callbackFault, commandFault, unavailable } from './errors.js'
import { append, unsent } from './outbox.js'
import { MongoRows } from './rows.js'
import { migrationCommands } from './schema.js'

const TRANSACTION = {
  readConcern: { level: 'snapshot' },
  writeConcern: { w: 'majority' },
  readPreference: 'primary',
} as const

/**
 * A store in a database of a MongoDB replica set, whose client stays yours to close. Transactions are the driver's
 * sessions, which Mongoose takes too: pass it `connection.db`.
 */
export function mongoStore(db: Db | undefined): Store<ClientSession> {
  if (typeof db?.databaseName !== 'string' || !db.client) {
    throw invalidOption(
      "mongoStore takes a Db: client.db('orders'), or the db of a Mongoose connection once it is connected.",
    )
  }
  return new MongoStore(new Database(db))
}

class MongoStore implements Store<ClientSession> {
  readonly concurrency = 8
  readonly changes: ChangeCapture
  readonly #database: Database
  /** In the store's own transactions, events wait to be written together, just before the commit. */
  readonly #deferred = new WeakMap<ClientSession, NewEvent[]>()

  constructor(database: Database) {
    this.#database = database
    this.changes = mongoChanges(database, this)
  }

  migrate(): Promise<void> {
    return this.#database.migrate()
  }

  migrationScript(): string {
    const commands = migrations.flatMap(migrationCommands)
    return commands.map((command) => `db.runCommand(${JSON.stringify(command)});\n`).join('')
  }

  /** Not the driver's withTransaction, which would run `work` again unseen, for up to two minutes. */
  async transaction<Result>(work: (tx: ClientSession) => Promise<Result>): Promise<Result> {
    const database = this.#database
    const session = database.db.client.startSession()
    const enrolled = database.reaper.enrol(session)
    const commit = session.commitTransaction.bind(session)
    const events: NewEvent[] = []
    let inCallback = true
    session.commitTransaction = refuseCommit
    database.owned.add(session)
    this.#deferred.set(session, events)
    try {
      session.startTransaction(TRANSACTION)
      const result = await work(session)
      inCallback = false
      this.#deferred.delete(session)
      if (!this.isOpen(session)) throw aborted()
      if (events.length > 0) await append(database, session, events)
      await within(OPERATION_MS, commit())
      return result
    } catch (error) {
      const fault = (inCallback ? callbackFault : commandFault)(database.address, error)
      database.reaper.noteFault(fault)
      if (!hasCode(fault, 'TRANSACTION_ABORTED') || !enrolled.mayHaveBeenReaped()) throw fault
      throw unavailable(database.address, 'this process was silent for so long that its transaction was ended', error)
    } finally {
      this.#deferred.delete(session)
      // An abort that does not get through is finished by the reaper of whoever needs the locks.
      const end = (): Promise<void> => {
        enrolled.leave()
        return session.endSession()
      }
      await (session.inTransaction() ? briefly(session.abortTransaction().finally(end)) : end())
    }
  }

  isOpen(tx: ClientSession): boolean {
    return tx.inTransaction()
  }

  rows(tx?: ClientSession): Rows {
    return new MongoRows(this.#database, tx)
  }

  async append(tx: ClientSession, events: readonly NewEvent[]): Promise<void> {
    requireTransaction(tx)
    const deferred = this.#deferred.get(tx)
    if (deferred) for (const event of events) deferred.push(event)
    else if (events.length > 0) await append(this.#database, tx, events)
  }

  unsent(source: string, options: UnsentOptions): Promise<OutboxRow[]> {
    return unsent(this.#database, source, options)
  }

  async markSent(positions: readonly number[], at: number, fence: Fence, tx?: ClientSession): Promise<boolean> {
    const rows = this.rows(tx)
    const held = await rows.find(leases, { where: { name: fence.name, token: fence.token }, lock: 'wait' })
    if (held.length === 0) return false
    await rows.update(outbox, { position: { in: positions } }, { set: { sent_at: at } })
    return true
  }

  async close(): Promise<void> {}
}

async function refuseCommit(): Promise<never> {
  throw misused()
}
