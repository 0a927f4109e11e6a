import type { ChangeStreamInsertDocument, Document, MongoError, Timestamp } from 'mongodb'
import { EventsealError } from '../../contract/errors.js'
import { CaptureFeed } from '../capture/feed.js'
import type { Reading, Sink } from '../capture/log.js'
import type { OutboxTable } from '../capture/marker.js'
import type { ChangeCapture } from '../store.js'
import { type OutboxRow, outbox } from '../tables.js'
import type { Database } from './database.js'
import { briefly } from './deadline.js'
import { unavailable } from './errors.js'

const PLACE_LOST: unknown[] = [136, 286]

/** A change stream holds nothing on the server, so there is nothing to report or remove. */
export function mongoChanges(database: Database, store: OutboxTable): ChangeCapture {
  return {
    async open(options, table) {
      // Later, a refusal would come and go behind a relay that reads the table.
      await database.run(undefined, () => tryChangeStream(database))
      return new CaptureFeed(store, options, table(), (sink, signal) =>
        readChanges(database, options.source, sink, signal),
      )
    },
    retainedBytes: async () => undefined,
    remove: async () => false,
  }
}

async function tryChangeStream({ db }: Database): Promise<void> {
  const stream = db.collection(outbox.name).watch([], { maxAwaitTimeMS: 1 })
  await stream.tryNext().finally(() => stream.close())
}

function readChanges(database: Database, source: string, sink: Sink, signal: AbortSignal): Reading {
  let resume = (): void => {}
  signal.addEventListener('abort', () => resume())

  const read = async (): Promise<void> => {
    const startAtOperationTime = await database.run(undefined, () => afterWhatIsVisible(database))
    if (signal.aborted) return
    const pipeline = [
      { $match: { operationType: 'insert', 'fullDocument.source': source, 'fullDocument.sent_at': null } },
      { $project: { fullDocument: 1 } },
    ]
    const stream = database
      .collection(outbox)
      .watch<Document, ChangeStreamInsertDocument>(pipeline, { startAtOperationTime, batchSize: 2000 })
    const stopped = new Promise<void>((resolve) => signal.addEventListener('abort', () => resolve()))
    const follow = async (): Promise<void> => {
      for await (const { fullDocument } of stream) {
        // Dropping the collection gives one last change, with no document.
        if (!fullDocument || signal.aborted) break
        if (sink.push(database.documents.row(outbox, fullDocument) as unknown as OutboxRow)) continue
        await new Promise<void>((resolve) => {
          resume = resolve
        })
      }
      throw unavailable(database.address, 'the change stream has ended', undefined)
    }
    sink.ready()
    try {
      await Promise.race([stopped, follow()])
    } finally {
      await briefly(stream.close())
    }
  }

  const ended = read().catch((cause: MongoError) => {
    if (!PLACE_LOST.includes(cause.code)) throw database.fault(cause)
    const message = "The oplog no longer holds the change stream's place. Reading unsent events from the outbox"
    throw new EventsealError('CDC_PLACE_LOST', message, { cause })
  })
  return { ended, resume: () => resume() }
}

/** Left to itself, a stream would start at its first read, and after writes that a majority does not have yet. */
async function afterWhatIsVisible({ db, documents }: Database): Promise<Timestamp> {
  const read = { find: outbox.name, filter: { _id: null }, readConcern: { level: 'snapshot' } }
  const { cursor } = await db.command(read, { readPreference: 'primary' })
  return documents.after(cursor.atClusterTime)
}
