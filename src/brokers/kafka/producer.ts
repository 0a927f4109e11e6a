import { setImmediate } from 'node:timers/promises'
import { messageOf } from '../../contract/errors.js'
import { type Message, SendError } from '../broker.js'
import { partitionOf } from '../partitioner.js'
import type { Cluster, Leaders } from './cluster.js'
import { ATTEMPTS, pauseAfter } from './patience.js'
import { BatchEncoder } from './wire/encode-batch.js'
import { isRefusal, KafkaRefusal } from './wire/errors.js'
import { produce } from './wire/produce.js'
import { type Endpoint, nameOf, type TopicPartition } from './wire/replies.js'

/** Within Kafka's default limit for a batch. */
const MAX_BATCH_BYTES = 1 << 20
/** A request takes no further partition once it is this large. */
const FULL_REQUEST_BYTES = 1 << 19
/** After this many sends in a row that found a topic's leader and could not reach it, the fault is the topic's. */
const UNREACHED_SENDS = 3
const UNKNOWN_SERVER_ERROR = -1

const TOO_LARGE = ['MESSAGE_TOO_LARGE', 'RECORD_LIST_TOO_LARGE']
const BAD_MESSAGE = [...TOO_LARGE, 'INVALID_RECORD']
const BAD_TOPIC = ['TOPIC_AUTHORIZATION_FAILED', 'INVALID_TOPIC_EXCEPTION']
const MOVED = ['NOT_LEADER_FOR_PARTITION', 'LEADER_NOT_AVAILABLE', 'UNKNOWN_TOPIC_OR_PARTITION']

/** One partition's share of a send. It has one batch in flight at most, so what is stored is always a prefix. */
interface Queue extends TopicPartition {
  readonly messages: Message[]
  stored: number
  failure?: unknown
}

function toSendError(error: unknown, topic: string): unknown {
  if (!(error instanceof KafkaRefusal)) return error
  if (isRefusal(error, ...BAD_MESSAGE)) return new SendError(error.message, { permanent: true, cause: error })
  return new SendError(error.message, { permanent: isRefusal(error, ...BAD_TOPIC), topic, cause: error })
}

/** Sends messages to their partitions' leaders, and waits for every in-sync replica. */
export class Producer {
  readonly #cluster: Cluster
  readonly #timeoutMs: number
  readonly #idleEncoders: BatchEncoder[] = []
  /** For topics that refused a batch as too large. */
  readonly #maxBatchBytes = new Map<string, number>()
  readonly #unreached = new Map<string, number>()
  #turn = Math.floor(Math.random() * 1000)

  constructor(cluster: Cluster, requestTimeoutMs: number) {
    this.#cluster = cluster
    // Lets Kafka say that replicas are slow before the connection is given up for dead.
    this.#timeoutMs = Math.ceil(requestTimeoutMs * 0.8)
  }

  async send(messages: readonly Message[]): Promise<void> {
    const topics = new Set<string>()
    for (const { topic } of messages) topics.add(topic)
    let queues = await this.#partition(messages, topics)
    for (let attempt = 1; ; attempt++) {
      await this.#attempt(queues)
      queues = queues.filter((queue) => queue.stored < queue.messages.length)
      if (queues.length === 0) {
        for (const topic of topics) this.#unreached.delete(topic)
        return
      }
      for (const { topic } of queues) this.#cluster.forget(topic)
      const failed = attempt === ATTEMPTS ? queues[0] : queues.find(({ failure }) => !isRefusal(failure, ...MOVED))
      if (failed) throw this.#blame(failed)
      await pauseAfter(attempt)
    }
  }

  /** In an outage no send gets this far twice, since each failure makes the next send ask for the leaders again. */
  #blame({ topic, failure: cause }: Queue): unknown {
    if (cause instanceof KafkaRefusal) return toSendError(cause, topic)
    const sends = (this.#unreached.get(topic) ?? 0) + 1
    this.#unreached.set(topic, sends)
    if (sends < UNREACHED_SENDS) return cause
    const problem = `Kafka names a leader for the topic "${topic}" that does not answer; see its advertised.listeners`
    return new SendError(`${problem}. ${messageOf(cause)}`, { permanent: false, topic, cause })
  }

  async #partition(messages: readonly Message[], topics: ReadonlySet<string>): Promise<Queue[]> {
    const turn = this.#turn++
    const route = async (topic: string): Promise<[string, { queues: Queue[]; keyless: number }]> => {
      const leaders: Leaders = await this.#cluster.leaders(topic, true).catch((error) => {
        throw toSendError(error, topic)
      })
      const queues = leaders.map((_, partition): Queue => ({ topic, partition, messages: [], stored: 0 }))
      const led = queues.filter(({ partition }) => leaders[partition])
      return [topic, { queues, keyless: led[turn % led.length]?.partition ?? 0 }]
    }
    const routes = new Map(await Promise.all(Array.from(topics, route)))
    for (const message of messages) {
      const { queues, keyless } = routes.get(message.topic) as { queues: Queue[]; keyless: number }
      const queue = queues[message.key === null ? keyless : partitionOf(message.key, queues.length)] as Queue
      queue.messages.push(message)
    }
    return [...routes.values()].flatMap(({ queues }) => queues.filter((queue) => queue.messages.length > 0))
  }

  /** Goes on until each queue is stored or has a failure, and nothing is in flight. */
  async #attempt(queues: readonly Queue[]): Promise<void> {
    const byLeader = new Map<string, { leader: Endpoint; waiting: Queue[] }>()
    await Promise.all(
      queues.map(async (queue) => {
        try {
          const leader = await this.#cluster.leader(queue, true)
          const address = `${leader.host}:${leader.port}`
          if (!byLeader.has(address)) byLeader.set(address, { leader, waiting: [] })
          byLeader.get(address)?.waiting.push(queue)
        } catch (error) {
          queue.failure = error
        }
      }),
    )
    await Promise.all(
      Array.from(byLeader.values(), async ({ leader, waiting }) => {
        const first = this.#drain(leader, waiting)
        // A second request is encoded while the leader works on the first.
        if (waiting.length > 0) await setImmediate().then(() => this.#drain(leader, waiting))
        await first
      }),
    )
  }

  async #drain(leader: Endpoint, waiting: Queue[]): Promise<void> {
    const encoder = this.#idleEncoders.pop() ?? new BatchEncoder()
    const batches: (TopicPartition & { queue: Queue; bytes: Buffer; count: number })[] = []
    try {
      while (waiting.length > 0) {
        encoder.reset()
        batches.length = 0
        while (waiting.length > 0 && encoder.size < FULL_REQUEST_BYTES) {
          const queue = waiting[0] as Queue
          const { topic, partition, messages, stored } = queue
          const maxBytes = this.#maxBatchBytes.get(topic) ?? MAX_BATCH_BYTES
          batches.push({ topic, partition, queue, ...encoder.encode(messages, stored, maxBytes) })
          waiting.shift()
        }
        const errorCodes = await produce(this.#cluster.connection(leader), batches, this.#timeoutMs)
        for (const { queue, bytes, count } of batches) {
          const errorCode = errorCodes.get(nameOf(queue)) ?? UNKNOWN_SERVER_ERROR
          if (this.#settle(queue, errorCode, count, bytes.length)) waiting.push(queue)
        }
      }
      this.#idleEncoders.push(encoder)
    } catch (error) {
      for (const queue of [...batches.map(({ queue }) => queue), ...waiting.splice(0)]) queue.failure = error
    }
  }

  /** Takes in the answer to a batch, and says whether its queue has more to send now. */
  #settle(queue: Queue, errorCode: number, count: number, bytes: number): boolean {
    if (errorCode === 0) {
      queue.stored += count
      return queue.stored < queue.messages.length
    }
    queue.failure = new KafkaRefusal(errorCode, `a message for the topic "${queue.topic}"`)
    if (count === 1 || !isRefusal(queue.failure, ...TOO_LARGE)) return false
    this.#maxBatchBytes.set(queue.topic, Math.floor(bytes / 2))
    return true
  }
}
