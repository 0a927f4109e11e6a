import { createService } from 'eventseal'
import { defineEvent } from 'eventseal/contract'

const object = (properties) => ({ type: 'object', required: Object.keys(properties), properties })

export function orderEvent(name, topic) {
  const line = object({
    sku: { type: 'string', pattern: '^sku-\\d+$' },
    quantity: { type: 'integer', minimum: 1 },
    price: { type: 'integer', minimum: 0 },
  })
  const payload = object({
    orderId: { type: 'string', minLength: 1 },
    version: { type: 'integer', minimum: 1 },
    lines: { type: 'array', items: line },
  })
  return defineEvent({ name, topic, key: '/orderId', payload })
}

/** Loads only the drivers that the addresses need, as a real service would. */
export async function openStore(address, poolSize) {
  if (address.startsWith('postgres:')) {
    const pool = new (await import('pg')).Pool({ connectionString: address, max: poolSize })
    return { db: pool, store: (await import('eventseal/postgres')).postgresStore(pool) }
  }
  if (address.startsWith('mongodb:')) {
    const db = new (await import('mongodb')).MongoClient(address).db()
    return { db, store: (await import('eventseal/mongodb')).mongoStore(db) }
  }
  const db = new (await import('better-sqlite3')).default(address)
  db.pragma('journal_mode = WAL')
  return { db, store: (await import('eventseal/sqlite')).sqliteStore(db) }
}

export async function openBroker(address) {
  if (address.startsWith('redis:')) return (await import('eventseal/redis')).redisBroker(address)
  if (address.endsWith('.db')) return (await import('eventseal/sqlite')).localBroker(address)
  return (await import('eventseal/kafka')).kafkaBroker({ brokers: [address] })
}

/** A migrated service. What `options` leaves out is at its default. */
export async function openService({ database, broker, poolSize }, options = {}) {
  const { db, store } = await openStore(database, poolSize)
  const service = createService({ name: 'orders', store, broker: await openBroker(broker), ...options })
  await service.migrate()
  return { db, service }
}
