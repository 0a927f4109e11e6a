import type { Database } from 'better-sqlite3'
import type { Message } from '../brokers/broker.js'
import type { PublishArguments, ReceivedEvent } from '../contract/client.js'
import type { AnyEventType, DataOf } from '../contract/event-type.js'
import type { ParkedEvent } from '../operations/parked.js'
import type { ServiceOptions } from '../service/options.js'
import type { Service } from '../service/service.js'
import type { Store } from '../stores/store.js'

type Settings = Omit<ServiceOptions<unknown>, 'store' | 'broker' | 'environment'>

/** A service on a SQLite database in memory. */
export interface ServiceDefinition<App> extends Settings {
  /** Your tables and first rows. It runs once, on the empty database. */
  sql?: string
  /** Declares the consumers and sagas, and gives what requests may call. It runs again after each crash. */
  setUp?(service: Service<Database>, storage: { db: Database; store: Store<Database> }): App | Promise<App>
}

/** A service on a store of your own, which should be empty. */
export interface StoreServiceDefinition<App, Tx> extends Settings {
  store: Store<Tx>
  /** Declares the consumers and sagas, and gives what requests may call. It runs again after each crash. */
  setUp?(service: Service<Tx>): App | Promise<App>
}

export interface RequestOptions {
  /** Makes the request again after any crash, as a client does that got no answer. Default: only if it wrote nothing. */
  retry?: boolean
}

/** A service that the kit runs. It stays valid through crashes, while `service` and `app` are made anew. */
export interface TestService<App, Tx = Database> {
  readonly service: Service<Tx>
  /** What `setUp` gave. */
  readonly app: App
  /**
   * Runs `work` in the service's process, as a request handler would run, and gives its result. Requests that are not
   * awaited one by one race. The result is `undefined` if the process crashed after `work` had written something, or
   * if shrinking left the request out.
   */
  request<Result>(
    name: string,
    work: (app: App, service: Service<Tx>) => Result | Promise<Result>,
    options?: RequestOptions,
  ): Promise<Result | undefined>
  /** A request that publishes one event. */
  publish<Type extends AnyEventType>(type: Type, data: DataOf<Type>, ...options: PublishArguments<Type>): Promise<void>
  /** Kills the process, and starts another on the same database. */
  crash(): Promise<void>
}

/** An event with the name of each type given, so that `name` narrows `data`. */
export type EventOf<Type extends AnyEventType> = Type extends AnyEventType ? ReceivedEvent<Type> : never

export type AppliedEvent<Type extends AnyEventType> = EventOf<Type> & {
  /** `service/consumer`. */
  readonly consumer: string
}

export interface ParkedPayload extends ParkedEvent {
  /** The payload, if the message is JSON. It may break its contract. */
  readonly data: unknown
}

/** Services in one process, on one broker and one virtual clock. They run only while the test awaits the kit. */
export interface Kit {
  /** Starts a service. */
  service<App, Tx>(definition: StoreServiceDefinition<App, Tx>): Promise<TestService<App, Tx>>
  service<App = undefined>(definition: ServiceDefinition<App>): Promise<TestService<App> & { readonly db: Database }>
  /** Publishes an event from a service outside the test, named `outside`. */
  publish<Type extends AnyEventType>(type: Type, data: DataOf<Type>, ...options: PublishArguments<Type>): Promise<void>
  /** Puts any message on the broker, with no check, as another team's producer could. */
  send(message: Pick<Message, 'topic' | 'value'> & Partial<Message>): void
  /**
   * Runs the services until nothing is left to do. The clock jumps over each backoff and timeout on the way.
   *
   * @throws {EventsealError} `NEVER_SETTLED` after `maxSteps`, saying what was still running.
   */
  settle(): Promise<void>
  /** Runs the services for `ms` on the virtual clock. */
  advance(ms: number): Promise<void>
  /** Settles, delivers every message to every consumer again, and settles again. */
  redeliver(): Promise<void>

  /** The events of these types that have reached the broker, in order, each once. */
  published<Types extends readonly [AnyEventType, ...AnyEventType[]]>(...types: Types): EventOf<Types[number]>[]
  /** The events of these types whose handler committed, in order, once for each consumer. */
  applied<Types extends readonly [AnyEventType, ...AnyEventType[]]>(...types: Types): AppliedEvent<Types[number]>[]
  /** The events that any service has parked. */
  parked(): Promise<ParkedPayload[]>

  /** Checks an invariant after every step from now on. It holds unless it throws or gives `false`. */
  always(name: string, check: () => unknown): void
  /** Adds a line to the current step of the timeline: what a fake of an outside system was asked to do, say. */
  note(text: string): void
  /** A valid payload, which differs with each call and follows from the seed. */
  sample<Type extends AnyEventType>(type: Type, overrides?: Overrides<DataOf<Type>>): DataOf<Type>
  /** The virtual clock, to pass to your own code. `sleep` rejects if its signal aborts. */
  readonly clock: { now(): number; sleep(ms: number, signal?: AbortSignal): Promise<void> }
}

/** Fields to set in a sample. Objects are merged, arrays are replaced, and `undefined` removes a field. */
export type Overrides<Data> = Data extends readonly unknown[]
  ? Data
  : Data extends object
    ? { [Field in keyof Data]?: Overrides<Data[Field]> }
    : Data
