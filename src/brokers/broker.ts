import { EventsealError } from '../contract/errors.js'
import type { Delivery, Message } from '../contract/message.js'

export type { Delivery, Message }

export interface SubscribeOptions {
  /** Subscribers of one group share the partitions, each with one owner at a time. A new group starts from the earliest. */
  readonly group: string
  readonly topics: readonly string[]
  /**
   * Gets consecutive messages of one partition; one call at a time for a partition, and any number across partitions.
   * The group's offset moves past them only after it resolves. If it rejects, they are delivered again.
   * It may take any time without losing the partition. `signal` aborts when the subscription stops or the partition is lost.
   */
  onBatch(deliveries: readonly Delivery[], signal: AbortSignal): Promise<void>
  /** Called with the error when reading fails, and with nothing once it works. The subscription retries by itself. */
  onHealth(error?: Error): void
  /** Called when messages that the group had not yet read were removed by retention. */
  onLoss(error: Error): void
}

export interface Subscription {
  /** Waits for the batches in hand, stores their offsets and hands the partitions over. */
  stop(): Promise<void>
}

/** One relay's record, kept in a broker, of how much of an outbox that broker still has. */
export interface Receipt {
  /** The last time given to `keep` that the broker remembers. It has all that was sent before that call. */
  readonly keptBefore: number | undefined
  /** @throws {EventsealError} `SENDS_LOST` if the broker lacks anything sent with this receipt, or it was opened again. */
  keep(before: number): Promise<void>
}

/** Moves bytes. Validation, deduplication, retries and parking live above it. It connects on first use. */
export interface Broker {
  /** The most bytes that one message's key, value and headers may add up to. */
  readonly maxMessageBytes: number
  /** Why this broker could never have a topic of this name, if so. */
  checkTopic?(topic: string): string | undefined
  /**
   * Resolves once all the messages are durable, or `receipt` would show their loss: a wrapper must pass it on.
   * A missing topic is created if the broker allows that.
   * It settles within a bounded time. After a rejection, what was stored of each topic and key is a prefix of its messages.
   *
   * @throws {SendError} when the fault is known to lie with one topic or with the messages. Any other error is an outage.
   * @throws {EventsealError} `SENDS_LOST`, as `receipt.keep` does, so that no message overtakes a lost one.
   */
  send(messages: readonly Message[], receipt?: Receipt): Promise<void>
  /** For a server that may lose what it has acknowledged. `id` names an outbox. */
  openReceipt?(id: string): Promise<Receipt>
  /** Returns at once, and joins the group in the background. */
  subscribe(options: SubscribeOptions): Subscription
  /** Reads a topic as part of no group, until `signal` aborts. */
  tail(topic: string, from: 'earliest' | 'latest', signal: AbortSignal): AsyncIterable<readonly Delivery[]>
  /** Why the server, as it is set up, could lose what it has acknowledged, if so. */
  checkDurability?(): Promise<string | undefined>
  /** The topics that exist. Always asks the server. */
  topics(): Promise<string[]>
  /** How many messages of these topics the group has yet to acknowledge. */
  lag(group: string, topics: readonly string[]): Promise<number>
  /** Closes what is not held by a subscription. A later call connects again. */
  close(): Promise<void>
}

/** The broker is up, and did not take the messages. */
export class SendError extends EventsealError {
  override readonly name: string = 'SendError'
  /** Trying again cannot help: a message is too large, or the topic is forbidden. */
  readonly permanent: boolean
  /** Set when no message of this topic can be sent. */
  readonly topic: string | undefined

  constructor(message: string, options: ErrorOptions & { permanent: boolean; topic?: string }) {
    super(options.permanent ? 'SEND_REFUSED' : 'SEND_DELAYED', message, options)
    this.permanent = options.permanent
    this.topic = options.topic
  }
}
