import type { Redis } from 'ioredis'
import { EventsealError } from '../../contract/errors.js'
import { systemEnvironment } from '../../support/environment.js'
import type { Batch } from '../reading/readers.js'
import { Turns } from '../reading/turns.js'
import type { Connection } from './connection.js'
import { type Entry, toDelivery } from './entries.js'
import type { Settings } from './settings.js'

const FULL_BATCH = { entries: 1000, bytes: 1 << 19 }
/** Nothing is read ahead, so some shards are being read while others are handled. */
const BACKLOGS_AT_ONCE = 4
/** How soon an entry that nobody announced is found. */
const POLL_MS = 1000
const UNKNOWN = -1

export interface Position {
  /** Of the last entry read. */
  readonly id: string
  /** How many entries the stream had ever had up to there. A gap in this count shows that unread ones were removed. */
  readonly count: number
}

export function toPosition([id, count]: [Buffer, number, ...unknown[]]): Position {
  return { id: id.toString(), count }
}

/** Reads shards, and sleeps on those that are read to the end until a sender announces more. */
export class Fetcher {
  readonly #settings: Settings
  readonly #connection: Connection
  readonly #announcements: Connection
  readonly #subscribed = new WeakMap<Redis, Set<string>>()
  readonly #turns = new Turns(BACKLOGS_AT_ONCE)
  readonly #sleepers = new Map<string, AbortController>()

  constructor(connection: Connection, settings: Settings) {
    this.#settings = settings
    this.#connection = connection
    this.#announcements = settings.connect()
  }

  async *read(
    { topic, shard }: { topic: string; shard: number },
    from: Position,
    signal: AbortSignal,
    onLoss: (error: Error) => void,
  ): AsyncGenerator<Batch<Position>> {
    const stream = this.#settings.keys.stream(topic, shard)
    const wake = (): void => this.#wake(stream)
    signal.addEventListener('abort', wake)
    try {
      for (let position = from, backlog = true; !signal.aborted; ) {
        // Set before the read, so that an announcement during it or during the batch is not missed.
        const announced = new AbortController()
        this.#sleepers.set(stream, announced)
        await this.#listen(stream)
        const endTurn = backlog ? await this.#turns.take() : undefined
        try {
          if (signal.aborted) return
          const batch = await this.#readAfter(topic, shard, position, onLoss)
          position = batch.next
          backlog = batch.more
          if (!backlog) endTurn?.()
          yield batch
        } finally {
          endTurn?.()
        }
        if (!backlog && !announced.signal.aborted) await systemEnvironment.sleep(POLL_MS, announced.signal)
      }
    } finally {
      signal.removeEventListener('abort', wake)
    }
  }

  close(): void {
    this.#announcements.close()
  }

  async #readAfter(
    topic: string,
    shard: number,
    { id, count }: Position,
    onLoss: (error: Error) => void,
  ): Promise<Batch<Position> & { more: boolean }> {
    const stream = this.#settings.keys.stream(topic, shard)
    const args = [id, FULL_BATCH.entries, FULL_BATCH.bytes]
    const reply = await this.#connection.run<[number, number, Entry[]]>(`the topic "${topic}"`, 'read', [stream], args)
    const [before, more, entries] = reply
    if (count !== UNKNOWN && before > count) {
      const problem = `${before - count} unread entries of ${stream} were removed by another client's XTRIM or XDEL`
      onLoss(new EventsealError('MESSAGES_LOST', `${problem}. Leave trimming to eventseal.`))
    }
    const deliveries = entries.map((entry) => toDelivery(topic, shard, entry))
    const passed = before === UNKNOWN ? count : before
    const next = { id: deliveries.at(-1)?.offset ?? id, count: passed === UNKNOWN ? UNKNOWN : passed + entries.length }
    return { deliveries, next, more: more === 1 }
  }

  #wake(stream: string): void {
    // A reason spares the cost of making an AbortError.
    this.#sleepers.get(stream)?.abort('announced')
  }

  /** Announcements only save time, so a failure here, such as having no right to channels, leaves the poll to it. */
  #listen(stream: string): Promise<void> {
    const listening = this.#announcements.use('a channel', async (client) => {
      if (!this.#subscribed.has(client)) {
        this.#subscribed.set(client, new Set())
        client.on('message', (channel) => this.#wake(channel))
      }
      const channels = this.#subscribed.get(client) as Set<string>
      if (channels.has(stream)) return
      channels.add(stream)
      await client.subscribe(stream)
    })
    return listening.catch(() => {})
  }
}
