import { backoffMs } from '../../../support/backoff.js'
import { type Loop, systemEnvironment } from '../../../support/environment.js'
import type { SubscribeOptions, Subscription } from '../../broker.js'
import { Health } from '../../reading/health.js'
import { Readers } from '../../reading/readers.js'
import type { Cluster } from '../cluster.js'
import { Fetcher } from '../fetcher.js'
import { edgeOffset, groupOffset } from '../offsets.js'
import { isRefusal, KafkaRefusal } from '../wire/errors.js'
import { nameOf, type TopicPartition } from '../wire/replies.js'
import type { Claim } from './assign.js'
import { Membership } from './membership.js'

const HEARTBEATS_PER_SESSION = 10
/** While offsets keep moving they are stored this often. After a quiet spell, the first is stored at once. */
const COMMIT_EVERY_MS = 100
const TOPICS_POLL_MS = 5000
const REBALANCING = ['REBALANCE_IN_PROGRESS', 'ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID']

interface Owned extends TopicPartition {
  /** After the last batch that was handled. */
  offset?: number
  committed?: number
}

/** A member of a consumer group. Its heartbeats and rebalances go on beside its batches, never between them. */
export class KafkaSubscription implements Subscription {
  readonly #cluster: Cluster
  readonly #options: SubscribeOptions
  readonly #sessionTimeoutMs: number
  readonly #health: Health
  readonly #readers: Readers
  readonly #fetcher: Fetcher
  readonly #membership: Membership
  readonly #topicsLoop: Loop
  readonly #groupLoop: Loop
  readonly #owned = new Map<string, Owned>()
  #topics: Claim['topics'] | undefined
  #mustJoin = true
  #quiet = true
  #heardAt = 0
  #failures = 0
  #stopped: Promise<void> | undefined

  constructor(cluster: Cluster, options: SubscribeOptions, sessionTimeoutMs: number) {
    this.#cluster = cluster
    this.#options = options
    this.#sessionTimeoutMs = sessionTimeoutMs
    this.#health = new Health(options, 'group')
    this.#readers = new Readers(options, this.#health, () => this.#groupLoop.wake())
    this.#fetcher = new Fetcher(cluster)
    this.#membership = new Membership(cluster, options.group, sessionTimeoutMs)
    const name = options.group
    this.#topicsLoop = systemEnvironment.loop({ name, pollMs: TOPICS_POLL_MS, step: () => this.#watchTopics() })
    this.#groupLoop = systemEnvironment.loop({ name, pollMs: sessionTimeoutMs / 3, step: () => this.#stayInGroup() })
  }

  stop(): Promise<void> {
    this.#stopped ??= this.#stop()
    return this.#stopped
  }

  async #stop(): Promise<void> {
    this.#health.mute()
    const watched = this.#topicsLoop.stop()
    await this.#readers.stop()
    // When Kafka does not answer, the session runs out instead, and the last batches are delivered again.
    const giveUp = setTimeout(() => this.#cluster.close(), this.#sessionTimeoutMs)
    await this.#groupLoop.stop()
    await this.#leave().catch(() => {})
    clearTimeout(giveUp)
    this.#cluster.close()
    await watched
  }

  async #leave(): Promise<void> {
    if (!(await this.#commit())) {
      await this.#join()
      await this.#commit()
    }
    await this.#membership.leave()
  }

  /** Creates missing topics where that is allowed, and notices new topics and partitions. */
  async #watchTopics(): Promise<number | undefined> {
    try {
      const described = await this.#cluster.describe(this.#options.topics, true)
      const topics: [string, number][] = []
      let refusal: KafkaRefusal | undefined
      let creating = false
      for (const [topic, leaders] of described) {
        if (!(leaders instanceof KafkaRefusal)) topics.push([topic, leaders.length])
        else if (this.#cluster.mayAppear(topic, leaders)) creating = true
        else refusal = leaders
      }
      if (creating && !this.#topics) return 50
      if (refusal) this.#health.fail('topics', refusal)
      else this.#health.pass('topics')
      if (JSON.stringify(topics.sort()) !== JSON.stringify(this.#topics)) {
        this.#topics = topics
        this.#mustJoin = true
        this.#groupLoop.wake()
      }
      return refusal || creating ? 1000 : undefined
    } catch (error) {
      this.#health.fail('topics', error)
      return 1000
    }
  }

  async #stayInGroup(): Promise<number | undefined> {
    if (!this.#topics) return undefined
    try {
      if (this.#mustJoin) await this.#join()
      else await this.#membership.heartbeat()
      this.#heardAt = Date.now()
      const drained = this.#stopped ? [] : [...this.#owned.keys()].filter((name) => this.#readers.isDrained(name))
      if (await this.#commit()) this.#drop(drained)
      this.#failures = 0
      this.#health.pass('group')
      if (this.#mustJoin) return 0
      return this.#quiet ? this.#sessionTimeoutMs / HEARTBEATS_PER_SESSION : COMMIT_EVERY_MS
    } catch (error) {
      const rebalancing = isRefusal(error, ...REBALANCING)
      const expired = rebalancing
        ? isRefusal(error, 'UNKNOWN_MEMBER_ID')
        : Date.now() - this.#heardAt > this.#sessionTimeoutMs
      if (expired) this.#drop([...this.#owned.keys()])
      if (rebalancing) this.#mustJoin = true
      else if (++this.#failures > 1) this.#health.fail('group', error)
      return rebalancing ? 0 : backoffMs(this.#failures)
    }
  }

  async #join(): Promise<void> {
    const topics = this.#topics ?? []
    const share = await this.#membership.join({ topics, owned: [...this.#owned.keys()] })
    this.#mustJoin = this.#topics !== topics
    const names = new Set(share.map(nameOf))
    for (const name of this.#owned.keys()) if (!names.has(name)) this.#readers.drain(name)
    for (const source of share) if (!this.#owned.has(nameOf(source))) this.#read(source)
  }

  #read(source: TopicPartition): void {
    const owned: Owned = { ...source }
    this.#owned.set(nameOf(source), owned)
    this.#readers.start<number>(nameOf(source), {
      start: async () => {
        owned.committed = await groupOffset(this.#cluster, this.#options.group, source)
        owned.offset = owned.committed ?? (await edgeOffset(this.#cluster, source, 'earliest'))
        return owned.offset
      },
      read: (from, signal) => this.#fetcher.read(source, from, signal, (error) => this.#options.onLoss(error)),
      acknowledge: (next) => {
        owned.offset = next
        if (next === owned.committed || !this.#quiet) return
        this.#quiet = false
        this.#groupLoop.wake()
      },
    })
  }

  /** Stores the offsets that have moved. False if a rebalance got in the way. */
  async #commit(): Promise<boolean> {
    const moved = [...this.#owned.values()].flatMap((owned) => {
      const { topic, partition, offset, committed } = owned
      return offset === undefined || offset === committed ? [] : [{ topic, partition, offset, owned }]
    })
    this.#quiet = moved.length === 0
    const refusals = await this.#membership.commit(moved)
    for (const { owned, offset } of moved) if (!refusals.has(nameOf(owned))) owned.committed = offset
    const [refusal] = refusals.values()
    if (isRefusal(refusal, ...REBALANCING)) return false
    if (refusal) this.#health.fail('offsets', refusal)
    else this.#health.pass('offsets')
    return true
  }

  #drop(names: readonly string[]): void {
    for (const name of names) {
      this.#readers.drop(name)
      this.#owned.delete(name)
      this.#mustJoin = true
    }
  }
}
