import Sqlite from 'better-sqlite3'
import type { Broker, Store } from 'eventseal'
import { localBroker, sqliteStore } from 'eventseal/sqlite'

export interface Database {
  readonly store: Store<unknown>
  /** Makes a table, or a collection, whose key is `id`. */
  create(table: string, sql: string): Promise<unknown>
  /** Every row of a table. */
  all<Row>(table: string): Promise<Row[]>
  close(): Promise<unknown>
}

/** Opens a `postgres://` or `mongodb://` URL, or a SQLite file. */
export async function openDatabase(address: string): Promise<Database> {
  const { store, ...rest } = await connect(address)
  return { store, ...rest, all: (name) => store.rows().find({ name, primaryKey: [] }, { where: {} }) }
}

async function connect(address: string): Promise<Omit<Database, 'all'>> {
  if (/^postgres(ql)?:\/\//.test(address)) {
    const [{ Pool }, { postgresStore }] = await Promise.all([import('pg'), import('eventseal/postgres')])
    const pool = new Pool({ connectionString: address })
    return { store: postgresStore(pool), create: (_, sql) => pool.query(sql), close: () => pool.end() }
  }
  if (/^mongodb(\+srv)?:\/\//.test(address)) {
    const [{ MongoClient }, { mongoStore }] = await Promise.all([import('mongodb'), import('eventseal/mongodb')])
    const client = new MongoClient(address)
    return {
      store: mongoStore(client.db()),
      create: (table) => client.db().createIndex(table, { id: 1 }, { unique: true }),
      close: () => client.close(),
    }
  }
  const db = new Sqlite(address)
  return { store: sqliteStore(db), create: async (_, sql) => db.exec(sql), close: async () => db.close() }
}

/** Opens a `kafka://host:port,host:port` or `redis://` URL, or the local broker's file. */
export async function openBroker(address: string): Promise<Broker> {
  if (address.startsWith('kafka://')) {
    return (await import('eventseal/kafka')).kafkaBroker({ brokers: address.slice('kafka://'.length).split(',') })
  }
  return /^rediss?:\/\//.test(address) ? (await import('eventseal/redis')).redisBroker(address) : localBroker(address)
}
