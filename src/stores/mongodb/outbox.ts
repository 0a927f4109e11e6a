import type { ClientSession, Document } from 'mongodb'
import { keyOf } from '../key-of.js'
import type { NewEvent, UnsentOptions } from '../store.js'
import { counters, type OutboxRow, outbox } from '../tables.js'
import { type Database, requireTransaction } from './database.js'
import { POSITIONS_A_SECOND } from './documents.js'
import { unavailable } from './errors.js'

interface Counter {
  readonly filter: { source: string; topic: string; key: string }
  count: number
  next: number
}

/** Inserts the events once their counters are locked, so within a key the server's timestamps follow the sequence. */
export function append(database: Database, session: ClientSession, events: readonly NewEvent[]): Promise<void> {
  return database.run(session, async () => {
    requireSoundClock(database, session)
    const byKey = new Map<string, Counter>()
    const counterOfEach = events.map(({ source, topic, key }) => {
      if (key === null) return undefined
      const filter = { source, topic, key }
      const name = keyOf(counters, filter)
      const counter = byKey.get(name) ?? { filter, count: 0, next: 0 }
      counter.count++
      byKey.set(name, counter)
      return counter
    })
    await takeSequences(database, session, byKey)
    const documents = events.map(({ id, source, topic, key, type, time, headers, payload }, index) => {
      const counter = counterOfEach[index]
      const sequence = counter ? counter.next++ : null
      const position = database.documents.nextPosition()
      return { position, id, source, topic, key, sequence, type, time, headers, payload, sent_at: null }
    })
    // A caller that did not await this may have ended the transaction by now.
    requireTransaction(session)
    await database.collection(outbox).insertMany(documents, { session })
  })
}

export function unsent(
  database: Database,
  source: string,
  { limit, maxBytes, skip }: UnsentOptions,
): Promise<OutboxRow[]> {
  return database.run(undefined, async () => {
    const rows: OutboxRow[] = []
    let bytes = 0
    const skipped = skip.map((position) => database.documents.timestampOf(position))
    const filter = { source, sent_at: null, position: { $nin: skipped } }
    // Without a snapshot, the scan could pass a key's event before it commits, and then reach the key's next one.
    const options = { readConcern: 'snapshot', hint: 'unsent', sort: { position: 1 }, limit } as const
    for await (const document of database.collection(outbox).find(filter, options)) {
      rows.push(database.documents.row(outbox, document) as unknown as OutboxRow)
      bytes += document.payload.length
      if (bytes >= maxBytes) break
    }
    return rows
  })
}

async function takeSequences(database: Database, session: ClientSession, byKey: Map<string, Counter>): Promise<void> {
  const collection = database.collection(counters)
  const sorted = [...byKey.keys()].sort().map((name) => byKey.get(name) as Counter)
  const change = ({ count }: Counter): Document => ({ $inc: { sequence: count } })
  let stored: Document[] = []
  if (sorted.length > 1) {
    const updates = sorted.map((each) => ({ updateOne: { filter: each.filter, update: change(each), upsert: true } }))
    await collection.bulkWrite(updates, { session })
    const filter = database.documents.amongKeys(
      counters,
      sorted.map((each) => each.filter),
    )
    stored = await collection.find(filter, { session, batchSize: sorted.length + 1 }).toArray()
  } else if (sorted[0]) {
    const options = { session, upsert: true, returnDocument: 'after' } as const
    stored = [(await collection.findOneAndUpdate(sorted[0].filter, change(sorted[0]), options)) as Document]
  }
  for (const document of stored) {
    const counter = byKey.get(keyOf(counters, document))
    if (counter) counter.next = document.sequence - counter.count + 1
  }
}

/** While a server's clock is behind its own timestamps, they all fall in one second, and would outgrow a position. */
function requireSoundClock(database: Database, session: ClientSession): void {
  if ((session.clusterTime?.clusterTime.i ?? 0) < POSITIONS_A_SECOND / 2) return
  throw unavailable(database.address, 'its clock has been set back. Correct it, or wait until it catches up', undefined)
}
