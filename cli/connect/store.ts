import type { Store } from '../../src/stores/store.js'
import { optionalPeer } from '../../src/support/optional-peer.js'
import type { Context } from '../context.js'
import { badAddress, exportOf, fileOf, isModule, schemeOf } from './address.js'

interface Opened {
  readonly store: Store<unknown>
  /** Ends the connections that the store was given. */
  end?(): Promise<void>
}

const CONNECT_TIMEOUT_MS = 10_000

export async function openStore(address: string, context: Context, create: boolean): Promise<Opened> {
  if (isModule(address)) return (await exportOf('store', address, context)) as unknown as Opened
  switch (schemeOf(address)) {
    case undefined: {
      const { sqliteStore } = await import('../../src/sqlite.js')
      return { store: sqliteStore(fileOf('store', address, context, create)) }
    }
    case 'postgres':
    case 'postgresql': {
      const { postgresStore } = await import('../../src/postgres.js')
      const { Pool } = optionalPeer<typeof import('pg')>('pg', 'The PostgreSQL store')
      const pool = new Pool({ connectionString: address, connectionTimeoutMillis: CONNECT_TIMEOUT_MS })
      const schema = new URLSearchParams(address.split('?')[1]).get('schema') ?? undefined
      return { store: postgresStore(pool, { schema }), end: () => pool.end() }
    }
    case 'mongodb':
    case 'mongodb+srv': {
      const { mongoStore } = await import('../../src/mongodb.js')
      const { MongoClient } = optionalPeer<typeof import('mongodb')>('mongodb', 'The MongoDB store')
      if (!/^[^/]+\/\/[^/]+\/[^?]/.test(address))
        throw badAddress('store', 'must name the database: mongodb://host/database')
      const client = new MongoClient(address, { serverSelectionTimeoutMS: CONNECT_TIMEOUT_MS })
      return { store: mongoStore(client.db()), end: () => client.close() }
    }
    default:
      throw badAddress('store', 'takes a SQLite file, a postgres:// or mongodb:// URL, or a module')
  }
}
