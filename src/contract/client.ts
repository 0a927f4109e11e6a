import type { AnyEventType, DataOf, HeadersOf, None, ParametersOf } from './event-type.js'

/** An event as a handler gets it, already checked against its contract. */
export interface ReceivedEvent<Type extends AnyEventType = AnyEventType> {
  readonly name: Type['name']
  readonly data: DataOf<Type>
  /** Identifies the event, together with `source`. */
  readonly id: string
  /** The service that published it. */
  readonly source: string
  readonly topic: string
  readonly key: string | undefined
  readonly time: Date
  /** Counts from 1, with no gaps, within the source, topic and key. Events from other producers may have none. */
  readonly sequence: number | undefined
  readonly headers: HeadersOf<Type> & Readonly<Record<string, unknown>>
  readonly parameters: ParametersOf<Type>
}

export interface HandlerContext<Tx> {
  /** The transaction that also records the event as applied. What is written on it happens exactly once. */
  readonly tx: Tx
  /** The same each time this consumer runs this event. Pass it to any system outside `tx`. */
  readonly idempotencyKey: string
  /** Counts from 1. */
  readonly attempt: number
}

/** Applies one event. If it throws, its writes are rolled back and the event is retried, then parked. */
export type Handler<Type extends AnyEventType, Tx> = (
  event: ReceivedEvent<Type>,
  context: HandlerContext<Tx>,
) => unknown

export interface ConsumerOptions {
  /** The most events that share a transaction. Default 500. With 1, no handler runs again because another failed. */
  batchSize?: number
  /** How often a failing event is tried before it is parked. Default 8. */
  maxAttempts?: number
  /** The wait before the first retry, which doubles each time up to a minute. Default 250. */
  retryDelayMs?: number
  /** Drops an event older than the last one applied for its source, topic and key. Default false. */
  dropStale?: boolean
}

export interface Consumer<Tx> {
  /** Adds the handler for one type of event. Call it before the service starts. */
  on<Type extends AnyEventType>(type: Type, handler: Handler<Type, Tx>): Consumer<Tx>
}

/** A field that may be left out as long as nothing inside it is required. */
type Field<Name extends string, Value> = None extends Value ? { [N in Name]?: Value } : { [N in Name]: Value }

export type PublishOptions<Type extends AnyEventType = AnyEventType> = {
  /** The partition key, for an event whose contract has no `x-key`. */
  key?: string
  /** Which of the event's topics it goes to, when it has several. */
  topic?: string
} & Field<'headers', HeadersOf<Type> & { readonly [name: string]: unknown }> &
  Field<'parameters', ParametersOf<Type>>

/** The arguments after the payload: the options are required when a header or a topic parameter is. */
export type PublishArguments<Type extends AnyEventType> =
  None extends PublishOptions<Type> ? [options?: PublishOptions<Type>] : [options: PublishOptions<Type>]

/** The part of a service that generated producers call. */
export interface Publisher<Tx> {
  /**
   * Stores the event in `tx` and gives its id. It is delivered if and only if `tx` commits.
   *
   * @throws {ContractViolationError} before writing, if the event breaks its contract.
   */
  publish<Type extends AnyEventType>(
    tx: Tx,
    type: Type,
    data: DataOf<Type>,
    ...options: PublishArguments<Type>
  ): Promise<string>
}

/** The part of a service that generated consumers call. */
export interface Subscriber<Tx> {
  /** Declares a consumer. Its name identifies what it has applied, so keep it the same across deploys. */
  consumer(name: string, options?: ConsumerOptions): Consumer<Tx>
}
