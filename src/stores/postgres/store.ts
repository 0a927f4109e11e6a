import type { Pool, PoolClient } from 'pg'
import { checkKnown, invalidOption } from '../../support/settings.js'
import { migrations } from '../migrations.js'
import type { Rows } from '../rows.js'
import type { ChangeCapture, Fence, NewEvent, Store, UnsentOptions } from '../store.js'
import type { OutboxRow } from '../tables.js'
import { PostgresChanges } from './changes.js'
import { Floor } from './floor.js'
import { OrmTransaction } from './orm-transaction.js'
import { type Orm, runsOneByOne, sessionOf, type TransactionOf } from './orms.js'
import { appendChecked, appendSql, markSentSql, requireTransactionSql, unsentRow, unsentSql } from './outbox.js'
import { BY_INDEX, PostgresRows } from './rows.js'
import { Schema } from './schema.js'
import { Server } from './server.js'
import type { Session } from './session.js'
import { type AppendSql, ClientTransaction, type Owned } from './transaction.js'
import { Wakeups } from './wakeups.js'
import { Writers } from './writers.js'

export interface PostgresOptions {
  /** The schema of eventseal's tables, created if it is missing. By default they follow the `search_path`. */
  readonly schema?: string
  /** Where change data capture connects, if the pool's role may not replicate or its address is a pooler's. */
  readonly replicationUrl?: string
}

/**
 * A store in the PostgreSQL database of a pg `Pool`, which stays yours to end. Transactions are pg clients; with `orm`,
 * a Kysely, Drizzle, Knex or Prisma instance on the same database, they are that tool's own.
 */
export function postgresStore<O extends Orm>(
  pool: Pool,
  options: PostgresOptions & { readonly orm: O },
): Store<TransactionOf<O>>
export function postgresStore(pool: Pool, options?: PostgresOptions): Store<PoolClient>
export function postgresStore(pool: Pool, options: PostgresOptions & { readonly orm?: Orm } = {}): Store<object> {
  if (typeof pool?.totalCount !== 'number') {
    throw invalidOption('postgresStore takes a pg Pool: postgresStore(new pg.Pool({ ... }))')
  }
  checkKnown('postgresStore', options, ['schema', 'orm', 'replicationUrl'])
  return new PostgresStore(pool, options)
}

/** Shared by all stores, so that two services on one database can publish in each other's transactions. */
const owned = new WeakMap<object, { readonly by: object; readonly transaction: Owned }>()

class PostgresStore implements Store<object> {
  readonly concurrency: number
  readonly changes: ChangeCapture
  readonly #server: Server
  readonly #schema: Schema
  readonly #orm: Orm | undefined
  readonly #wakeups: Wakeups
  readonly #standalone: Rows
  readonly #floors = new Map<string, Floor>()
  readonly #appendSql: AppendSql = (events) => appendSql(this.#schema, events)

  constructor(pool: Pool, { schema: schemaName, orm, replicationUrl }: PostgresOptions & { readonly orm?: Orm }) {
    const schema = new Schema(schemaName)
    this.concurrency = Math.max(1, Math.floor(pool.options.max / 2))
    this.#server = new Server(pool)
    this.#schema = schema
    this.#orm = orm
    this.#wakeups = new Wakeups(this.#server)
    this.#standalone = new PostgresRows(schema, this.#server.run, true)
    this.changes = new PostgresChanges(this.#server, schema, this, replicationUrl)
  }

  migrate(): Promise<void> {
    return this.#server.withClient((client) => this.#schema.migrate(client))
  }

  migrationScript(): string {
    return this.#schema.script(migrations, true)
  }

  async transaction<Result>(work: (tx: object) => Promise<Result>): Promise<Result> {
    const workIn = (transaction: Owned) => (tx: object) => {
      owned.set(tx, { by: this, transaction })
      return work(tx)
    }
    if (this.#orm) {
      const transaction = new OrmTransaction(this.#server, this.#appendSql)
      return transaction.perform(this.#orm, workIn(transaction))
    }
    const transaction = new ClientTransaction(this.#server, await this.#server.acquire(), this.#appendSql)
    return transaction.perform(workIn(transaction))
  }

  isOpen(tx: object): boolean {
    return owned.get(tx)?.transaction.isOpen ?? true
  }

  rows(tx?: object): Rows {
    return tx === undefined ? this.#standalone : new PostgresRows(this.#schema, this.#session(tx), false)
  }

  async append(tx: object, events: readonly NewEvent[]): Promise<void> {
    const own = owned.get(tx)
    if (own?.by === this) await own.transaction.append(events).catch(this.#rethrow)
    else if (events.length === 0) await this.#session(tx)(requireTransactionSql(this.#schema))
    else if (runsOneByOne(tx)) await appendChecked(this.#session(tx), this.#schema, events)
    else await this.#session(tx)(...this.#appendSql(events))
  }

  async unsent(source: string, options: UnsentOptions): Promise<OutboxRow[]> {
    if (options.afresh) this.#floors.delete(source)
    const floor = this.#floors.get(source) ?? new Floor(() => Writers.now(this.#server.run, this.#schema))
    this.#floors.set(source, floor)
    return floor.read(options.skip, async (start) => {
      const { rows } = await this.#server.run(BY_INDEX, unsentSql(this.#schema, source, start, options))
      return rows.map((row) => unsentRow(source, row))
    })
  }

  async markSent(positions: readonly number[], at: number, fence: Fence, tx?: object): Promise<boolean> {
    const mark = markSentSql(this.#schema, positions, at, fence)
    const { rows } = await (tx === undefined ? this.#server.run(BY_INDEX, mark) : this.#session(tx)(mark))
    return rows.length > 0
  }

  notify(source: string): void {
    this.#wakeups.notify(source)
  }

  listen(source: string, wake: () => void): () => Promise<void> {
    return this.#wakeups.listen(source, wake)
  }

  close(): Promise<void> {
    return this.#wakeups.flush()
  }

  #session(tx: object): Session {
    const transaction = owned.get(tx)?.transaction
    if (transaction) return (...statements) => transaction.run(...statements).catch(this.#rethrow)
    // The user may end their transaction between any two calls, and a later write would then stand alone.
    const check = runsOneByOne(tx) ? [] : [requireTransactionSql(this.#schema)]
    return async (...statements) => sessionOf(tx)(...check, ...statements).catch(this.#rethrow)
  }

  readonly #rethrow = (error: unknown): never => {
    throw this.#server.fault(error)
  }
}
