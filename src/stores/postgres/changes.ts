import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from 'pg'
import { EventsealError } from '../../contract/errors.js'
import { CaptureFeed } from '../capture/feed.js'
import type { Reading, Sink } from '../capture/log.js'
import type { OutboxTable } from '../capture/marker.js'
import type { ChangeCapture, Feed, FeedOptions } from '../store.js'
import { serverError, unavailable } from './errors.js'
import type { Schema } from './schema.js'
import { addressOf, connect, hangUp, ignore, type Server, watched } from './server.js'
import { cdcUnavailable, Slot } from './slot.js'
import { WalStream } from './wal-stream.js'
import { Writers } from './writers.js'

const CATCH_UP_POLL_MS = 20
/** How long a stopping relay waits for commits that it has read in the log to come into view. */
const UNSEEN_WAIT_MS = 1000

/** What to do about a refusal, by the server's words. */
const FIXES: readonly (readonly [RegExp, string])[] = [
  [
    /walsender|wal sender/i,
    'Run ALTER ROLE … WITH REPLICATION, or give postgresStore a role that has it in replicationUrl.',
  ],
  [/max_wal_senders/, 'Raise max_wal_senders.'],
  [/startup parameter/, 'Give postgresStore an address that bypasses the pooler in replicationUrl.'],
]

/** Reads the outbox from the write-ahead log, through a slot for each source. */
export class PostgresChanges implements ChangeCapture {
  readonly #server: Server
  readonly #schema: Schema
  readonly #store: OutboxTable
  readonly #replicationUrl: string | undefined

  constructor(server: Server, schema: Schema, store: OutboxTable, replicationUrl: string | undefined) {
    this.#server = server
    this.#schema = schema
    this.#store = store
    this.#replicationUrl = replicationUrl
  }

  async open(options: FeedOptions, table: () => Feed): Promise<Feed> {
    const slot = await Slot.of(this.#server, this.#schema, options.source)
    // The publication comes first: a change cannot be decoded with one that is younger than it.
    await slot.publish()
    // Later, a refusal would come and go behind a relay that reads the table.
    await this.#connected(undefined, (client) => slot.checkRoom(client))
    return new CaptureFeed(this.#store, options, table(), (sink, signal) => this.#read(slot, options, sink, signal))
  }

  async retainedBytes(source: string): Promise<number | undefined> {
    return (await Slot.of(this.#server, this.#schema, source)).retainedBytes()
  }

  async remove(source: string): Promise<boolean> {
    const slot = await Slot.of(this.#server, this.#schema, source)
    const exists = (await slot.retainedBytes()) !== undefined
    if (exists) await this.#connected(undefined, (client) => slot.drop(client))
    return (await slot.unpublish()) || exists
  }

  #read(slot: Slot, { source, warn }: FeedOptions, sink: Sink, signal: AbortSignal): Reading {
    let stream: WalStream | undefined
    const ended = this.#connected(signal, async (client, stopWatching) => {
      await slot.publish()
      await slot.claim(client, warn, signal)
      const { rows } = await client.query('SELECT pg_current_wal_flush_lsn()::text AS start')
      const { start } = rows[0]
      stopWatching()
      stream = new WalStream(client, source, sink)
      const caughtUp = this.#awaitWriters(signal, () => stream?.hasReached(start) === true)
      await Promise.all([stream.run(slot.name, start), caughtUp.then(sink.ready)])
    })
    return {
      ended: ended.catch((error: unknown) => (signal.aborted ? undefined : Promise.reject(error))),
      resume: () => stream?.resume(),
      confirm: (count) => stream?.confirm(count),
      untilSeen: () => this.#awaitWriters(AbortSignal.timeout(UNSEEN_WAIT_MS)).catch(ignore),
    }
  }

  /**
   * Waits for the outbox's present writers to end, and for `also` to hold. A commit is in the log before it can be seen,
   * for as long as a synchronous standby takes.
   */
  async #awaitWriters(signal: AbortSignal, also = (): boolean => true): Promise<void> {
    const writersNow = (): Promise<Writers> => Writers.now(this.#server.run, this.#schema)
    const writers = await writersNow()
    for (let waitMs = CATCH_UP_POLL_MS; ; waitMs = Math.min(2 * waitMs, 1000)) {
      if (also() && writers.haveEndedBy(await writersNow())) return
      await sleep(waitMs, undefined, { signal })
    }
  }

  /** Runs `work` on a replication connection of its own, which `signal` closes. */
  async #connected(
    signal: AbortSignal | undefined,
    work: (client: Client, stopWatching: () => void) => Promise<void>,
  ): Promise<void> {
    const url = this.#replicationUrl
    // Time limits that suit the user's statements would end the stream.
    const unlimited = { query_timeout: undefined, statement_timeout: undefined, pipeline: false, binary: false }
    const client = this.#server.newClient({
      ...unlimited,
      replication: 'database',
      ...(url && { connectionString: url }),
    })
    const close = (): void => hangUp(client)
    signal?.addEventListener('abort', close)
    let stopWatching = (): void => {}
    try {
      await connect(client)
      const connection = watched(client)
      this.#server.watchdog.watch(connection)
      stopWatching = (): void => this.#server.watchdog.forget(connection)
      await work(client, stopWatching)
    } catch (error) {
      if (error instanceof EventsealError) throw error
      const message = serverError(error)?.message ?? ''
      const fix = FIXES.findLast(([words]) => words.test(message))?.[1]
      throw fix ? cdcUnavailable(`${message}. ${fix}`, error) : unavailable(addressOf(client), error)
    } finally {
      stopWatching()
      signal?.removeEventListener('abort', close)
      close()
    }
  }
}
