import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { MongoClient } from 'mongodb'
import { figure, percentile } from '../harness.js'
import { POLLING } from './contenders.js'
import { consume } from './inboxes.js'
import type { Run } from './measure.js'
import { drain, USUAL } from './relays.js'
import { faultless } from './report.js'
import { runSagas } from './sagas.js'
import { type Defer, scope } from './scope.js'
import { freshSite, type Running, type Servers, type Site } from './site.js'
import { cpuMicros, peakMegabytes } from './usage.js'
import { startWorker, type Worker } from './worker.js'
import { WRITERS } from './writers.js'

export interface Timing {
  readonly count: number
  readonly perSecond: number
  readonly cpuMicros: number
  readonly peakMb: number
  readonly note?: string
}

/** Runs at `scale` times the usual size, and gives a timing for each of its paths. */
export type Journey = (scale: number) => Promise<Record<string, Timing>>

export interface World extends Record<'postgres' | 'kafka' | 'redis' | 'mongodb', Running> {}

const MONTH_MS = 30 * 86_400_000

function startService(defer: Defer, settings: object): Promise<Worker> {
  return startWorker(defer, 'runtime/workers/paths.js', settings)
}

async function timed(worker: Worker, count: number, work: () => Promise<unknown>): Promise<Timing> {
  const [startedAt, cpuBefore] = [performance.now(), cpuMicros(worker.pid)]
  await work()
  return {
    count,
    perSecond: (count * 1000) / (performance.now() - startedAt),
    cpuMicros: (cpuMicros(worker.pid) - cpuBefore) / count,
    peakMb: peakMegabytes(worker.pid),
  }
}

/** Times one method in a process of its own. */
function step(settings: object, method: string, count: number, ...args: unknown[]): Promise<Timing> {
  return scope(async (defer) => {
    const worker = await startService(defer, settings)
    defer(() => worker.call('stop'))
    return timed(worker, count, () => worker.call(method, count, ...args))
  })
}

function timingOf(run: Run): Timing {
  return { ...faultless(run), cpuMicros: run.cpu.contender }
}

/** `placeFor` gives an empty database and topic. */
async function throughService(
  name: string,
  placeFor: (defer: Defer) => Promise<Site['place']>,
  sizes: { transactions: number; events: number },
): Promise<Record<string, Timing>> {
  const transactions = await scope(async (defer) =>
    step(await placeFor(defer), 'transact', sizes.transactions, WRITERS),
  )
  return scope(async (defer) => {
    const place = await placeFor(defer)
    await step(place, 'fill', sizes.events)
    return {
      [`${name}: transactions with one event`]: transactions,
      [`${name}: relay`]: await step(place, 'relay', sizes.events),
      [`${name}: consumer`]: await step(place, 'consume', sizes.events),
    }
  })
}

async function onSqlite(defer: Defer): Promise<Site['place']> {
  const folder = mkdtempSync(join(tmpdir(), 'eventseal-bench-'))
  defer(() => rmSync(folder, { recursive: true }))
  return { database: join(folder, 'orders.db'), broker: join(folder, 'broker.db'), topic: 'orders' }
}

async function onMongo(defer: Defer, servers: Servers, mongodb: Running): Promise<Site['place']> {
  const { place } = await freshSite(defer, servers)
  const url = new URL(mongodb.address)
  url.pathname = place.topic
  const client = new MongoClient(url.href)
  defer(() => client.close())
  defer(() => client.db().dropDatabase())
  await client.db().createCollection('orders')
  return { ...place, database: url.href }
}

/** Sends `count` events, then times each method on them. Each has a key of its own, so none waits behind another. */
function parking(servers: Servers, count: number, paths: Record<string, string>): Promise<Record<string, Timing>> {
  return scope(async (defer) => {
    const settings = { ...(await freshSite(defer, servers)).place, keys: count }
    await step(settings, 'fill', count)
    await step(settings, 'relay', count)
    const timings: Record<string, Timing> = {}
    for (const [method, path] of Object.entries(paths))
      timings[`PostgreSQL: ${path}`] = await step(settings, method, count)
    return timings
  })
}

/** Half of the old rows are in the outbox, and half in the inbox. */
function cleanUp(servers: Servers, count: number): Promise<Record<string, Timing>> {
  return scope(async (defer) => {
    const { place, sql } = await freshSite(defer, servers)
    const worker = await startService(defer, place)
    const longAgo = Date.now() - MONTH_MS
    const old = `FROM generate_series(1, ${count / 2}) n`
    await sql.query(`
      INSERT INTO eventseal_outbox (id, source, topic, type, time, payload, sent_at)
      SELECT gen_random_uuid(), 'orders', 'old', 'OrderChanged', ${longAgo}, repeat('x', 500), ${longAgo} + n ${old};
      INSERT INTO eventseal_inbox (consumer, source, id, origin, seen_at)
      SELECT 'orders/billing', 'orders', gen_random_uuid(),
        json_build_array(json_build_array('old-' || n % 1000, (n / 1000)::text, ${longAgo})), ${longAgo} + n ${old};
      ANALYZE`)
    let tookMs: number[] = []
    const timing = await timed(worker, count, async () => {
      tookMs = await worker.call('cleanUp', longAgo + count)
    })
    const note = `p99 of a transaction meanwhile: ${figure(percentile(tookMs, 0.99))} ms`
    return { 'PostgreSQL: clean-up under load, rows': { ...timing, note } }
  })
}

export function journeys({ postgres, kafka, redis, mongodb }: World): Record<string, Journey> {
  const onKafka = { postgres, broker: kafka }
  return {
    backlog: async (scale) => ({
      'PostgreSQL and Kafka: relay': timingOf(await drain(onKafka, POLLING, { ...USUAL, count: 100_000 * scale })),
      'PostgreSQL and Kafka: consumer': timingOf(await consume(onKafka, POLLING, 100_000 * scale)),
    }),
    redis: async (scale) => ({
      'PostgreSQL and Redis: consumer': timingOf(await consume({ postgres, broker: redis }, POLLING, 10_000 * scale)),
    }),
    sqlite: (scale) =>
      throughService('SQLite and local broker', onSqlite, { transactions: 1000 * scale, events: 10_000 * scale }),
    mongodb: (scale) =>
      throughService('MongoDB and Kafka', (defer) => onMongo(defer, onKafka, mongodb), {
        transactions: 500 * scale,
        events: 3000 * scale,
      }),
    sagas: async (scale) => ({
      'PostgreSQL and Kafka: sagas of four remote steps': timingOf(
        await runSagas(onKafka, 'eventseal', { count: 300 * scale, callers: 32, remote: true }),
      ),
    }),
    replay: (scale) =>
      parking(onKafka, 10_000 * scale, { park: 'parking invalid events', replay: 'replay of parked events' }),
    failures: (scale) => parking(onKafka, 500 * scale, { fail: 'a handler that always throws' }),
    cleanUp: (scale) => cleanUp(onKafka, 40_000 * scale),
  }
}
