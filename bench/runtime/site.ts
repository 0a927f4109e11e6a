import { setTimeout as sleep } from 'node:timers/promises'
import { Redis } from 'ioredis'
import { Kafka, logLevel } from 'kafkajs'
import pg from 'pg'
import type { Broker } from '../../src/index.js'
import { kafkaBroker } from '../../src/kafka.js'
import { redisBroker } from '../../src/redis.js'
import { freshPostgres, startServer } from '../../test/rig/index.js'
import { type Kind, variableOf } from '../../test/rig/programs.js'
import type { Defer } from './scope.js'
import { CREATE_ORDERS } from './workers/orders.js'

export interface Running {
  readonly address: string
  readonly pid?: number | undefined
}

const PARTITIONS = 3
/** Room for a backlog, and no checkpoint in the middle of a run. Commits are flushed, as they are by default. */
const POSTGRES = { shared_buffers: '1GB', max_wal_size: '16GB', checkpoint_timeout: '1h' }

/** The server that the environment names, or else one of the scope's own. */
export async function server(defer: Defer, kind: Kind): Promise<Running> {
  const address = process.env[variableOf(kind)]
  if (address) return { address }
  const started = await startServer(kind, kind === 'postgres' ? POSTGRES : {})
  defer(() => started.remove())
  return started
}

export interface Servers {
  readonly postgres: Running
  readonly broker: Running
}

export async function servers(defer: Defer, broker: 'kafka' | 'redis' = 'kafka'): Promise<Servers> {
  const [postgres, running] = await Promise.all([server(defer, 'postgres'), server(defer, broker)])
  return { postgres, broker: running }
}

/** Where one run takes place: a database with the `orders` table, and an empty topic. */
export interface Site {
  /** What a contender's process needs to know. */
  readonly place: { database: string; broker: string; topic: string }
  readonly sql: pg.Client
  readonly broker: Broker
}

export async function connect(defer: Defer, database: string): Promise<pg.Client> {
  const client = new pg.Client(database)
  await client.connect()
  defer(() => client.end())
  return client
}

export async function freshSite(defer: Defer, { postgres, broker: { address } }: Servers): Promise<Site> {
  const { name: topic, url, drop } = await freshPostgres(postgres.address)
  defer(drop)
  const sql = await connect(defer, url)
  defer(() => dropSlots(sql))
  await sql.query(CREATE_ORDERS)
  const broker = await (address.startsWith('redis:') ? onRedis : onKafka)(defer, address, topic)
  defer(() => broker.close())
  // The first such question makes Kafka set up its groups, which must not fall into a run.
  await broker.lag('nobody', [topic])
  return { place: { database: url, broker: address, topic }, sql, broker }
}

async function dropSlots(sql: pg.Client): Promise<void> {
  const drop = `SELECT CASE WHEN active THEN pg_terminate_backend(active_pid)::text
    ELSE pg_drop_replication_slot(slot_name)::text END FROM pg_replication_slots WHERE database = current_database()`
  while ((await sql.query(drop)).rowCount) await sleep(20)
}

async function onKafka(defer: Defer, address: string, topic: string): Promise<Broker> {
  const admin = new Kafka({ brokers: [address], logLevel: logLevel.NOTHING }).admin()
  defer(() => admin.disconnect())
  await admin.createTopics({ waitForLeaders: false, topics: [{ topic, numPartitions: PARTITIONS }] })
  defer(() => admin.deleteTopics({ topics: [topic] }))
  return kafkaBroker({ brokers: [address] })
}

async function onRedis(defer: Defer, address: string, topic: string): Promise<Broker> {
  defer(async () => {
    const redis = new Redis(address)
    for (const key of await redis.keys(`eventseal:*:${topic}*`)) await redis.del(key)
    await redis.hdel('eventseal:topics', topic)
    await redis.quit()
  })
  return redisBroker(address)
}
