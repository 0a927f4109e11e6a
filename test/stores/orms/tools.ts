// Each tool as a user would write it. The test runs these, and type-checks this file strictly: it has no cast.
import { drizzle } from 'drizzle-orm/node-postgres'
import { pgTable, text } from 'drizzle-orm/pg-core'
import { type Broker, createService, type Service } from 'eventseal'
import { defineEvent } from 'eventseal/contract'
import { mongoStore } from 'eventseal/mongodb'
import { postgresStore } from 'eventseal/postgres'
import knex from 'knex'
import { Kysely, PostgresDialect } from 'kysely'
import mongoose from 'mongoose'
import type { Pool } from 'pg'

export const Opened = defineEvent<{ id: string }, 'Opened'>({
  name: 'Opened',
  topic: 'accounts',
  key: '/id',
  payload: true,
})

export interface Setting {
  pool: Pool
  url: string
  broker: Broker
}

export interface Tool<Tx> {
  service: Service<Tx>
  store: unknown
  /** A transaction that the user begins. */
  begin(work: (tx: Tx) => Promise<void>): Promise<unknown>
  /** A transaction inside another, where the tool has those. */
  nest?(tx: Tx, work: (tx: Tx) => Promise<void>): Promise<unknown>
  write(tx: Tx, id: string): Promise<unknown>
  /** The tool's own object, which is no transaction. */
  root: unknown
  close(): Promise<unknown>
}

/** Infers `Tx` from the service alone, so that the rest is checked against it. */
export function tool<Tx>(service: Service<Tx>, rest: NoInfer<Omit<Tool<Tx>, 'service'>>): Tool<Tx> {
  return { service, ...rest }
}

export function withKysely({ pool, broker }: Setting) {
  const db = new Kysely<{ accounts: { id: string } }>({ dialect: new PostgresDialect({ pool }) })
  const store = postgresStore(pool, { orm: db })
  const service = createService({ name: 'shop', store, broker })
  // @ts-expect-error The instance is not a transaction.
  void (() => service.publish(db, Opened, { id: 'a' }))
  // @ts-expect-error The transaction knows the tables.
  void (() => service.transaction((tx) => tx.selectFrom('missing')))
  return tool(service, {
    store,
    root: db,
    begin: (work) => db.transaction().execute(work),
    write: (tx, id) => tx.insertInto('accounts').values({ id }).execute(),
    close: async () => {},
  })
}

export function withDrizzle({ pool, broker }: Setting) {
  const accounts = pgTable('accounts', { id: text().primaryKey() })
  const db = drizzle(pool, { schema: { accounts } })
  const store = postgresStore(pool, { orm: db })
  const service = createService({ name: 'shop', store, broker })
  // @ts-expect-error The transaction knows the tables.
  void (() => service.transaction((tx) => tx.query.missing))
  return tool(service, {
    store,
    root: db,
    begin: (work) => db.transaction(work),
    nest: (tx, work) => tx.transaction(work),
    write: (tx, id) => tx.insert(accounts).values({ id }),
    close: async () => {},
  })
}

export function withKnex({ pool, url, broker }: Setting) {
  const db = knex({ client: 'pg', connection: url, log: { warn() {} } })
  const store = postgresStore(pool, { orm: db })
  const service = createService({ name: 'shop', store, broker })
  // @ts-expect-error The instance is not a transaction.
  void (() => service.publish(db, Opened, { id: 'a' }))
  return tool(service, {
    store,
    root: db,
    begin: (work) => db.transaction(work),
    nest: (tx, work) => tx.transaction(work),
    write: (tx, id) => tx('accounts').insert({ id }),
    close: () => db.destroy(),
  })
}

export async function withMongoose({ url, broker }: Omit<Setting, 'pool'>) {
  const connection = await mongoose.createConnection(url).asPromise()
  const Account = connection.model('Account', new mongoose.Schema({ id: String }))
  await Account.init()
  const store = mongoStore(connection.db)
  return tool(createService({ name: 'shop', store, broker }), {
    store,
    root: connection,
    begin: (work) => connection.transaction(work),
    write: (session, id) => new Account({ id }).save({ session }),
    close: () => connection.close(),
  })
}
