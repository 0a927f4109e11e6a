import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { MongoClient } from 'mongodb'
import pg from 'pg'
import { describe, onTestFinished } from 'vitest'
import { createService } from '../../src/index.js'
import { mongoStore } from '../../src/mongodb.js'
import { postgresStore } from '../../src/postgres.js'
import { localBroker, sqliteStore } from '../../src/sqlite.js'
import { available, freshName, freshPostgres, sharedServer } from '../rig/index.js'
import { tempFolder } from './cli.js'

export type StoreKind = 'sqlite' | 'postgres' | 'mongodb'

export const storeKinds: StoreKind[] = ['sqlite']
for (const kind of ['postgres', 'mongodb'] as const) if (await available(kind)) storeKinds.push(kind)

/** Runs a group of tests on each store. */
export function onEachStore(title: string, tests: (kind: StoreKind) => void) {
  describe.each(storeKinds)(`${title}, on %s`, tests)
}

/** An empty database that lasts until the test ends. Each `open()` is another store on it. */
export async function freshDatabase(kind: StoreKind) {
  if (kind === 'sqlite') {
    const address = join(tempFolder(), 'store.db')
    return { address, open: () => sqliteStore(address) }
  }
  if (kind === 'postgres') {
    const { url, drop } = await freshPostgres()
    onTestFinished(drop)
    return {
      address: url,
      open() {
        const pool = new pg.Pool({ connectionString: url })
        onTestFinished(() => pool.end())
        return postgresStore(pool)
      },
    }
  }
  const url = new URL(await sharedServer('mongodb'))
  url.pathname = freshName('test')
  const client = new MongoClient(url.href)
  onTestFinished(async () => {
    await client.db().dropDatabase()
    await client.close()
  })
  return { address: url.href, open: () => mongoStore(client.db()) }
}

/** A database and a local broker, with services on them that are stopped when the test ends. */
export async function freshWorld(kind: StoreKind) {
  const database = await freshDatabase(kind)
  const brokerFile = join(tempFolder(), 'broker.db')
  const logs = []
  const log = (level) => (fields, message) => logs.push({ level, message, ...fields })
  const logger = { info: log('info'), warn: log('warn'), error: log('error') }
  const store = database.open()
  const broker = localBroker(brokerFile)
  onTestFinished(async () => void (await Promise.all([store.close(), broker.close()])))
  await store.migrate()

  return {
    database,
    brokerFile,
    store,
    broker,
    logs,
    service(options = {}) {
      const service = createService({
        name: 'shop',
        store: database.open(),
        broker: localBroker(brokerFile),
        logger,
        ...options,
      })
      onTestFinished(() => service.stop())
      return service
    },
  }
}

/** Starts a PostgreSQL transaction that queues for the rows of `table` that `tx` has locked, and then keeps them a while. */
export async function rivalFor(store, tx, table) {
  const ended = store.transaction(async (rival) => {
    await store.rows(rival).find(table, { where: {}, lock: 'wait' })
    await setTimeout(200)
  })
  const waiting = 'SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))'
  while ((await tx.query(waiting)).rowCount === 0) await setTimeout(5)
  return { ended }
}
