import type { Publisher, PublishOptions, Subscriber } from '../contract/client.js'
import type { AnyEventType, DataOf } from '../contract/event-type.js'
import type { Parked } from '../operations/parked.js'
import type { ServiceStatus } from '../operations/status.js'
import type { Problem } from '../runtime/monitor.js'
import type { Counts } from '../runtime/telemetry.js'
import type { SagaDefinition } from '../saga/definition/define-saga.js'
import type { Participant, ParticipantOptions } from '../saga/messages/participant.js'
import type { SagaOperations } from '../saga/operations.js'
import type { SagaClient } from '../saga/orchestrator.js'

/** One of the events given to `publishAll`. */
export type Outgoing<Type extends AnyEventType> = { type: Type; data: DataOf<Type> } & PublishOptions<Type>

export interface Health {
  readonly ok: boolean
  readonly problems: readonly Problem[]
}

export interface Service<Tx> extends Publisher<Tx>, Subscriber<Tx> {
  readonly name: string
  /** Brings eventseal's tables up to date: enough for a process that only publishes. */
  migrate(): Promise<void>
  /** Migrates, then runs the relay and the consumers. It does not wait for the broker: an outage shows in `health`. */
  start(): Promise<void>
  /** Finishes the work in hand and closes what eventseal opened. The process can then exit, or start the service again. */
  stop(): Promise<void>
  /**
   * Runs `work` in a transaction, which commits if it resolves and rolls back if it throws. After a deadlock or write
   * conflict `work` runs again, so keep other effects out of it.
   */
  transaction<Result>(work: (tx: Tx) => Result | Promise<Result>): Promise<Result>
  /** Publishes several events with one write, in this order. If any breaks its contract, none is written. */
  publishAll<const Types extends readonly AnyEventType[]>(
    tx: Tx,
    events: { readonly [Index in keyof Types]: Outgoing<Types[Index]> },
  ): Promise<string[]>
  /**
   * Waits until the outbox is empty and this service's consumers have applied or parked all that the broker has.
   *
   * @throws {EventsealError} `DRAIN_TIMEOUT` after `timeoutMs`, by default 30,000, saying what was left.
   * `signal` ends the wait early, without an error.
   */
  drain(options?: { timeoutMs?: number; signal?: AbortSignal }): Promise<void>
  /** The backlog, lag and parked counts of all the service's instances. */
  status(): Promise<ServiceStatus>
  /** What this instance has done with events. */
  readonly counts: Readonly<Counts>
  /** Red when the service is not running, or a part of it is failing or stuck. It never rejects. */
  health(): Promise<Health>
  readonly parked: Parked
  /**
   * Has this service run a saga. New sagas start on `current`; those that are under way finish on the definition that
   * they started on, so pass the earlier ones too until none is left. Call it before the service starts.
   */
  saga<Input, Results, Refusals>(
    current: SagaDefinition<Input, Tx, Results, Refusals>,
    ...earlier: SagaDefinition<never, Tx>[]
  ): SagaClient<Input, Tx, Results, Refusals>
  /** Declares a consumer that answers commands. Keep its name the same across deploys. */
  participant(name: string, options?: ParticipantOptions): Participant<Tx>
  readonly sagas: SagaOperations
}
