import { randomUUID } from 'node:crypto'
import { EventsealError } from '../../contract/errors.js'
import { type Loop, systemEnvironment } from '../../support/environment.js'
import type { SubscribeOptions, Subscription } from '../broker.js'
import { partitionOf } from '../partitioner.js'
import { Health } from '../reading/health.js'
import { Readers } from '../reading/readers.js'
import type { Connection } from './connection.js'
import { Fetcher, type Position, toPosition } from './fetcher.js'
import type { ShardState } from './scripts.js'
import type { Settings } from './settings.js'

const HEARTBEATS_PER_SESSION = 10
const TRIM_EVERY_MS = 10_000

interface Topic {
  readonly name: string
  /** The streams of the shards that this member holds, by shard. */
  readonly held: Map<number, string>
  renewedAt: number
}

/** A member of a group. It holds its share of each topic's shards for as long as its heartbeats arrive. */
export class RedisSubscription implements Subscription {
  readonly #settings: Settings
  readonly #options: SubscribeOptions
  readonly #member = randomUUID()
  readonly #connection: Connection
  readonly #fetcher: Fetcher
  readonly #health: Health
  readonly #readers: Readers
  readonly #topics: readonly Topic[]
  readonly #heartbeats: Loop
  readonly #trimming: Loop
  /** The streams on which this member has seen its group. */
  readonly #joined = new Set<string>()
  #stopped: Promise<void> | undefined

  constructor(settings: Settings, options: SubscribeOptions) {
    this.#settings = settings
    this.#options = options
    this.#connection = settings.connect()
    this.#fetcher = new Fetcher(this.#connection, settings)
    this.#health = new Health(options, 'group')
    this.#readers = new Readers(options, this.#health, () => this.#stopped || this.#heartbeats.wake())
    this.#topics = [...new Set(options.topics)].map((name) => ({ name, held: new Map(), renewedAt: 0 }))
    this.#heartbeats = this.#repeat('group', settings.sessionTimeoutMs / HEARTBEATS_PER_SESSION, (topic) =>
      this.#claim(topic),
    )
    this.#trimming = this.#repeat('trimming', Math.max(200, Math.min(TRIM_EVERY_MS, settings.retentionMs)), (topic) =>
      this.#trim(topic),
    )
  }

  stop(): Promise<void> {
    this.#stopped ??= this.#stop()
    return this.#stopped
  }

  async #stop(): Promise<void> {
    this.#health.mute()
    await this.#readers.stop()
    await Promise.all([this.#heartbeats.stop(), this.#trimming.stop()])
    // A shard whose owner is no member is free. If this fails, the session runs out instead.
    const members = this.#topics.map(({ name }) => this.#settings.keys.members(name, this.#options.group))
    await Promise.allSettled(
      members.map((key) => this.#connection.use('a group', (client) => client.zrem(key, this.#member))),
    )
    this.#fetcher.close()
    this.#connection.close()
  }

  #repeat(part: string, pollMs: number, work: (topic: Topic) => Promise<void>): Loop {
    const step = async (): Promise<undefined> => {
      const failure = (await Promise.allSettled(this.#topics.map(work))).find(({ status }) => status === 'rejected')
      if (failure?.status === 'rejected') this.#health.fail(part, failure.reason)
      else this.#health.pass(part)
    }
    return systemEnvironment.loop({ name: this.#options.group, pollMs, step })
  }

  async #claim(topic: Topic): Promise<void> {
    const { keys, shards, sessionTimeoutMs } = this.#settings
    const { name, held } = topic
    const { group } = this.#options
    const expired = Date.now() - topic.renewedAt > sessionTimeoutMs
    for (const [shard, stream] of held) {
      if (expired || (this.#readers.isDrained(stream) && !this.#stopped)) this.#drop(topic, shard)
    }
    const sentAt = Date.now()
    // Each topic's deal starts at a different member, so the shards left over do not all go to the first.
    const args = [name, shards, this.#member, sessionTimeoutMs, partitionOf(name, 1 << 16), ...held.keys()]
    const claimKeys = [keys.topics, keys.members(name, group), keys.owners(name, group)]
    const states = await this.#connection.run<Buffer[]>(`the topic "${name}"`, 'claim', claimKeys, args)
    topic.renewedAt = sentAt
    for (const shard of new Set([...states.keys(), ...held.keys()])) {
      const state = String(states[shard] ?? 'other') as ShardState
      if (state === 'won') this.#read(topic, shard)
      else if (state === 'leaving') this.#readers.drain(keys.stream(name, shard))
      else if (state === 'other') this.#drop(topic, shard)
    }
  }

  #read(topic: Topic, shard: number): void {
    const { keys } = this.#settings
    const { group } = this.#options
    const stream = keys.stream(topic.name, shard)
    const subject = `the topic "${topic.name}"`
    let stored: Position | undefined
    topic.held.set(shard, stream)
    this.#readers.start<Position>(stream, {
      start: async () => {
        const reply = await this.#connection.run<[Buffer, number, number]>(subject, 'position', [stream], [group])
        const [, , created] = reply
        if (created && this.#joined.has(stream)) {
          const problem = `Redis no longer has the group "${group}" of ${stream}, and may have lost unread entries with it`
          this.#options.onLoss(
            new EventsealError('MESSAGES_LOST', `${problem}. Check appendonly and maxmemory-policy.`),
          )
        }
        this.#joined.add(stream)
        stored = toPosition(reply)
        return stored
      },
      read: (from, signal) =>
        this.#fetcher.read({ topic: topic.name, shard }, from, signal, (error) => this.#options.onLoss(error)),
      acknowledge: async (next) => {
        if (next.id === stored?.id && next.count === stored.count) return
        const args = [shard, this.#member, group, next.id, next.count]
        const owned = await this.#connection.run(subject, 'acknowledge', [keys.owners(topic.name, group), stream], args)
        if (owned) stored = next
        else this.#drop(topic, shard)
      },
    })
  }

  #drop({ held }: Topic, shard: number): void {
    const stream = held.get(shard)
    if (stream) this.#readers.drop(stream)
    held.delete(shard)
  }

  async #trim({ name, held }: Topic): Promise<void> {
    for (const stream of held.values()) {
      const trim = (): Promise<number> =>
        this.#connection.run(`the topic "${name}"`, 'trim', [stream], [this.#settings.retentionMs])
      for (let removed = 1; removed > 0 && !this.#stopped; ) removed = await trim()
    }
  }
}
