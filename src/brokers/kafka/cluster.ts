import { EventsealError } from '../../contract/errors.js'
import { systemEnvironment } from '../../support/environment.js'
import { parseAddresses } from './addresses.js'
import { Connection, type ConnectionOptions } from './wire/connection.js'
import { isRefusal, KafkaRefusal, throwIfRefused } from './wire/errors.js'
import { type Endpoint, nameOf, type Replies, type TopicPartition } from './wire/replies.js'

/** Kafka answers a connection's requests one at a time, so those that wait on purpose get their own. */
type Purpose = 'requests' | 'lookups' | 'fetch' | 'group'

/** Each partition's leader, if it has one. */
export type Leaders = readonly (Endpoint | undefined)[]

const LEADER_NOT_AVAILABLE = 5
const COORDINATOR_NOT_AVAILABLE = 15
const METADATA_MAX_AGE_MS = 30_000
/** How long a topic may take to appear after the request that creates it. */
const CREATION_MS = 5000

/** Connections to a cluster's brokers, and what is known of who leads each partition. */
export class Cluster {
  readonly #options: ConnectionOptions
  readonly #connections = new Map<string, Connection>()
  readonly #topics = new Map<string, { expiresAt: number; found: Promise<Leaders | KafkaRefusal> }>()
  readonly #missingSince = new Map<string, number>()
  #brokers: readonly Endpoint[] = []
  #lastAnswered: Endpoint | undefined
  #closed = false

  constructor(options: ConnectionOptions) {
    this.#options = options
  }

  connection(endpoint: Endpoint, purpose: Purpose = 'requests'): Connection {
    if (this.#closed) throw new EventsealError('BROKER_UNAVAILABLE', 'The connections to Kafka were closed.')
    const key = `${endpoint.host}:${endpoint.port} ${purpose}`
    let connection = this.#connections.get(key)
    if (!connection || connection.ended) {
      connection = new Connection(endpoint, this.#options)
      this.#connections.set(key, connection)
    }
    return connection
  }

  /** Asks one broker after another until one answers. */
  async askAny<Api extends keyof Replies>(api: Api, fields: object): Promise<Replies[Api]> {
    const { brokers, connectionTimeout } = this.#options
    const seeds = parseAddresses(typeof brokers === 'function' ? await brokers() : brokers)
    const candidates = [this.#lastAnswered ?? [], seeds, this.#brokers].flat()
    let failure: unknown
    for (const endpoint of new Map(candidates.map((each) => [`${each.host}:${each.port}`, each])).values()) {
      try {
        const connection = this.connection(endpoint, 'lookups')
        const reply = await connection.call(api, fields, connectionTimeout)
        this.#lastAnswered = endpoint
        return reply
      } catch (error) {
        failure ??= error
      }
    }
    throw failure
  }

  async topicNames(): Promise<string[]> {
    const { topicMetadata } = await this.askAny('Metadata', { topics: [], allowAutoTopicCreation: false })
    return topicMetadata.filter(({ isInternal }) => !isInternal).map(({ topic }) => topic)
  }

  /** Asks the cluster about these topics. */
  async describe(topics: readonly string[], create: boolean): Promise<Map<string, Leaders | KafkaRefusal>> {
    // An empty list would ask for all.
    if (topics.length === 0) return new Map()
    const { brokers, topicMetadata } = await this.askAny('Metadata', { topics, allowAutoTopicCreation: create })
    this.#brokers = brokers
    const byId = new Map(brokers.map((broker) => [broker.nodeId, broker]))
    return new Map(
      topicMetadata.map(({ topic, topicErrorCode, partitionMetadata }): [string, Leaders | KafkaRefusal] => {
        if (topicErrorCode !== 0) return [topic, new KafkaRefusal(topicErrorCode, `the topic "${topic}"`)]
        const partitions = partitionMetadata.toSorted((a, b) => a.partitionId - b.partitionId)
        this.#missingSince.delete(topic)
        return [topic, partitions.map(({ leader }) => byId.get(leader))]
      }),
    )
  }

  /** Whether this refusal may only mean that the topic is still being created. */
  mayAppear(topic: string, refusal: KafkaRefusal): boolean {
    if (!isRefusal(refusal, 'UNKNOWN_TOPIC_OR_PARTITION', 'LEADER_NOT_AVAILABLE')) return false
    if (!this.#missingSince.has(topic)) this.#missingSince.set(topic, Date.now())
    return Date.now() - (this.#missingSince.get(topic) ?? 0) < CREATION_MS
  }

  /** The topic's leaders as last known. With `create`, a missing topic is created if the cluster allows that. */
  async leaders(topic: string, create = false): Promise<Leaders> {
    for (;;) {
      let known = this.#topics.get(topic)
      if (!known || known.expiresAt < Date.now()) {
        const found = this.describe([topic], create).then((topics) => topics.get(topic) ?? [])
        known = { expiresAt: Date.now() + METADATA_MAX_AGE_MS, found }
        this.#topics.set(topic, known)
        found.catch(() => this.forget(topic))
      }
      const found = await known.found
      if (!(found instanceof KafkaRefusal)) return found
      this.forget(topic)
      if (!create || !this.mayAppear(topic, found)) throw found
      await systemEnvironment.sleep(25)
    }
  }

  async leader(source: TopicPartition, create = false): Promise<Endpoint> {
    const leader = (await this.leaders(source.topic, create))[source.partition]
    if (leader) return leader
    this.forget(source.topic)
    throw new KafkaRefusal(LEADER_NOT_AVAILABLE, `the partition ${nameOf(source)}`)
  }

  /** What is known of the topic proved wrong. */
  forget(topic: string): void {
    this.#topics.delete(topic)
  }

  async coordinator(group: string): Promise<Endpoint> {
    // The first group of a new cluster has to wait for the topic that holds offsets.
    for (const deadline = Date.now() + CREATION_MS; ; await systemEnvironment.sleep(100)) {
      const { errorCode, coordinator } = await this.askAny('GroupCoordinator', { groupId: group })
      if (errorCode === COORDINATOR_NOT_AVAILABLE && Date.now() < deadline) continue
      throwIfRefused(errorCode, `the group "${group}"`)
      return coordinator
    }
  }

  close(): void {
    this.#closed = true
    for (const connection of this.#connections.values()) connection.close()
  }
}
