// One measurement in a process of its own: node work.ts <eventseal|bare|fill|drain> <events> <folder>
import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import { defineEvent } from '../../dist/src/contract.js'
import { createService } from '../../dist/src/index.js'
import { localBroker, sqliteStore } from '../../dist/src/sqlite.js'
import { peakKilobytes } from '../peak-memory.cjs'

const [mode = '', size, folder = '.'] = process.argv.slice(2)
const events = Number(size)
const PER_TRANSACTION = 100
const KEYS = 1000

const Counted = defineEvent<{ key: string; n: number; text: string }>({
  name: 'Counted',
  topic: 'counts',
  key: '/key',
  payload: {
    type: 'object',
    required: ['key', 'n', 'text'],
    properties: { key: { type: 'string' }, n: { type: 'integer' }, text: { type: 'string' } },
  },
})
const text = 'x'.repeat(465)
const payload = (index: number) => ({ key: `key-${index % KEYS}`, n: Math.floor(index / KEYS) + 1, text })

function open(file: string): Database.Database {
  const db = new Database(join(folder, file))
  db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL')
  return db
}

const db = open('app.db')
const store = sqliteStore(db)
const broker = localBroker(join(folder, 'broker.db'))
await store.migrate()
await broker.topics()
db.exec('CREATE TABLE IF NOT EXISTS counts (key TEXT PRIMARY KEY, n INTEGER)')
// The count moves only by one, so the final sum is right only if every event came once and in order.
const handle = db.prepare(
  'INSERT INTO counts VALUES (?, ?) ON CONFLICT DO UPDATE SET n = n + 1 WHERE n + 1 = excluded.n',
)

async function withEventseal(publishes: boolean, consumes: boolean): Promise<void> {
  const service = createService({ name: 'bench', store, broker })
  const done = new Promise<void>((resolve) => {
    let applied = 0
    service.consumer('counter').on(Counted, ({ data }) => {
      handle.run(data.key, data.n)
      if (++applied === events) resolve()
    })
  })
  if (consumes) await service.start()
  for (let first = 0; publishes && first < events; first += PER_TRANSACTION) {
    await service.transaction(async (tx) => {
      for (let index = first; index < first + PER_TRANSACTION; index++)
        await service.publish(tx, Counted, payload(index))
    })
  }
  if (consumes) await done
  await service.stop()
}

/** The same rows in the same tables, with large batches after the outbox, and no validation, leases or retries. */
function bare(): void {
  const log = open('broker.db')
  const count = db
    .prepare(
      "INSERT INTO eventseal_counters VALUES ('bench', 'counts', ?, 1) ON CONFLICT DO UPDATE SET sequence = sequence + 1 RETURNING sequence",
    )
    .pluck()
  const write = db.prepare(
    "INSERT INTO eventseal_outbox (id, source, topic, key, sequence, type, time, payload) VALUES (?, 'bench', 'counts', ?, ?, 'Counted', ?, ?)",
  )
  const unsent = db.prepare<[], [number, string, string, number, number, string]>(
    "SELECT position, id, key, sequence, time, payload FROM eventseal_outbox WHERE source = 'bench' AND sent_at IS NULL ORDER BY position",
  )
  const mark = db.prepare('UPDATE eventseal_outbox SET sent_at = ? WHERE position BETWEEN ? AND ?')
  const append = log.prepare(
    "INSERT INTO eventseal_log (topic, timestamp, key, headers, value) VALUES ('counts', ?, ?, ?, ?)",
  )
  const read = log.prepare<[number], [number, string, string]>(
    'SELECT offset, headers, value FROM eventseal_log WHERE offset > ?',
  )
  const remember = db.prepare(
    "INSERT INTO eventseal_inbox VALUES ('bench/counter', 'bench', ?, ?, ?) ON CONFLICT DO NOTHING",
  )
  const commit = log.prepare("REPLACE INTO eventseal_log_groups VALUES ('bench/counter', 'counts', ?, NULL, 0)")

  const publish = db.transaction((first: number) => {
    for (let index = first; index < first + PER_TRANSACTION; index++) {
      const data = payload(index)
      // Ordered by time, as eventseal's are, which keeps the inbox's index cheap.
      const id = Date.now().toString(16).padStart(15, '0') + randomUUID().slice(15)
      write.run(id, data.key, count.get(data.key), Date.now(), JSON.stringify(data))
    }
  })
  let offset = 0
  for (let first = 0; first < events; first += PER_TRANSACTION) {
    publish(first)
    if ((first + PER_TRANSACTION) % 2000 !== 0) continue
    const rows = unsent.raw().all()
    log.transaction(() => {
      for (const [, ce_id, key, sequence, time, value] of rows) {
        const fixed = {
          'content-type': 'application/json',
          ce_specversion: '1.0',
          ce_source: 'bench',
          ce_type: 'Counted',
        }
        const headers = Object.assign(fixed, {
          ce_id,
          ce_time: new Date(time).toISOString(),
          ce_keysequence: String(sequence),
        })
        append.run(time, key, JSON.stringify(headers), value)
      }
    })()
    mark.run(Date.now(), rows[0]?.[0], rows.at(-1)?.[0])
    db.transaction(() => {
      for (const [at, headers, value] of read.raw().all(offset)) {
        const { key, n } = JSON.parse(value)
        const origin = JSON.stringify([[`["bench","counts","${key}"]`, String(n), Date.now()]])
        if (remember.run(JSON.parse(headers).ce_id, origin, Date.now()).changes > 0) handle.run(key, n)
        offset = at
      }
    })()
    commit.run(offset)
  }
}

const [startedAt, cpuBefore] = [performance.now(), process.cpuUsage()]
if (mode === 'bare') bare()
else await withEventseal(mode !== 'drain', mode !== 'fill')
const [seconds, { user, system }] = [(performance.now() - startedAt) / 1000, process.cpuUsage(cpuBefore)]

const applied = db.prepare('SELECT sum(n) FROM counts').pluck().get()
if (mode !== 'fill' && applied !== events)
  throw new Error(`${applied} of ${events} events were applied once and in order`)
const peakMb = peakKilobytes() / 1024
console.log(JSON.stringify({ rate: events / seconds, cpuMicros: (user + system) / events, peakMb }))
