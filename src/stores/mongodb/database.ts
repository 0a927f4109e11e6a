import type { ClientSession, Collection, Db, MongoError } from 'mongodb'
import { EventsealError } from '../../contract/errors.js'
import { optionalPeer } from '../../support/optional-peer.js'
import { noTransaction } from '../faults.js'
import { appliedMigrations, type Migration, type MigrationRow, notMigrated, pendingMigrations } from '../migrations.js'
import type { AnyTable } from '../rows.js'
import { OPERATION_MS, within } from './deadline.js'
import { Documents } from './documents.js'
import { commandFault } from './errors.js'
import { Reaper } from './reaper.js'
import { migrationCommands } from './schema.js'

/** Whatever the client's defaults, nothing is read or taken for written that a failover could undo. */
const SAFE = {
  readPreference: 'primary',
  readConcern: { level: 'majority' },
  writeConcern: { w: 'majority' },
  ignoreUndefined: false,
} as const
const PLAIN_VALUES = {
  promoteBuffers: true,
  promoteLongs: true,
  promoteValues: true,
  useBigInt64: false,
  raw: false,
}

/** The user's database. Its client is borrowed, and never closed. */
export class Database {
  readonly db: Db
  /** `host:port/database`, for messages. */
  readonly address: string
  readonly documents = new Documents(optionalPeer<typeof import('mongodb')>('mongodb', 'mongoStore').Timestamp)
  readonly reaper: Reaper
  /** The sessions of transactions that the store began. */
  readonly owned = new WeakSet<ClientSession>()
  readonly #collections = new Map<string, Collection>()
  readonly #turns = new WeakMap<ClientSession, Promise<unknown>>()
  #isMigrated = false

  constructor(db: Db) {
    this.db = db
    const { srvHost, hosts } = db.client.options
    this.address = `${srvHost ?? hosts.join(',')}/${db.databaseName}`
    this.reaper = new Reaper(db)
  }

  collection({ name, columns }: AnyTable): Collection {
    let collection = this.#collections.get(name)
    if (!collection) {
      collection = this.db.collection(name, columns ? { ...SAFE, ...PLAIN_VALUES } : SAFE)
      this.#collections.set(name, collection)
    }
    return collection
  }

  /** Runs commands of the store's own: in the session's transaction, one piece of work at a time, or else alone. */
  async run<Result>(session: ClientSession | undefined, work: () => Promise<Result>): Promise<Result> {
    const start = async (): Promise<Result> => {
      // MongoDB would create the collections without their unique indexes.
      if (!this.#isMigrated) await this.#requireMigrated()
      if (session !== undefined) requireTransaction(session)
      return work()
    }
    try {
      if (session === undefined) return await this.reaper.waitingOn(within(OPERATION_MS, start()))
      requireTransaction(session)
      const turn = this.#turns.get(session)?.then(start, start) ?? start()
      this.#turns.set(session, turn)
      return await within(OPERATION_MS, turn)
    } catch (error) {
      const fault = this.fault(error)
      // The driver's withTransaction and Mongoose's transaction retry only on the driver's own errors.
      const isTransient = (error as Partial<MongoError>).hasErrorLabel?.('TransientTransactionError')
      throw session !== undefined && isTransient && !this.owned.has(session) ? error : fault
    }
  }

  fault(error: unknown): unknown {
    const fault = commandFault(this.address, error)
    this.reaper.noteFault(fault)
    return fault
  }

  /** With no deadline of the store's, because the driver's own error says best why a server cannot be reached. */
  async migrate(): Promise<void> {
    try {
      const { setName, msg } = await this.db.command({ hello: 1 })
      if (!setName && msg !== 'isdbgrid') {
        throw new EventsealError(
          'STORE_UNSUPPORTED',
          `MongoDB at ${this.address} stands alone, so it has no transactions. Start it with --replSet, and run rs.initiate().`,
        )
      }
      for (const command of (await this.#due()).flatMap(migrationCommands)) {
        const { writeErrors } = await this.db.command(command)
        if (writeErrors) throw notMigrated(writeErrors)
      }
    } catch (error) {
      throw this.fault(error)
    }
  }

  async #requireMigrated(): Promise<void> {
    if ((await this.#due()).length > 0) throw notMigrated(undefined)
    this.#isMigrated = true
  }

  async #due(): Promise<Migration[]> {
    return pendingMigrations(await this.collection(appliedMigrations).find<MigrationRow>({}).toArray())
  }
}

/** Given a session with no transaction, the driver would write at once, with no warning. */
export function requireTransaction(session: ClientSession): void {
  if (session?.inTransaction?.() !== true || session.hasEnded) throw noTransaction()
}
