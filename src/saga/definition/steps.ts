import type { PublishOptions } from '../../contract/client.js'
import type { AnyEventType, CommandType, DataOf, None } from '../../contract/event-type.js'
import type { Stored } from './json.js'

/** What a saga knows when it comes to a step. */
export interface SagaData<Input = unknown, Results = unknown> {
  /** Identifies the saga, without giving away its key. */
  readonly id: string
  readonly key: string
  readonly input: Stored<Input>
  /** By step name: what each earlier local step returned, and the payload of each earlier reply. */
  readonly results: Results
}

/** What local work gets. */
export interface Work<Tx> {
  /** The transaction that also moves the saga on. What is written on it happens exactly once. */
  readonly tx: Tx
  /** The same each time this saga runs this piece of work. Pass it to any system outside `tx`. */
  readonly idempotencyKey: string
  /** Counts from 1. */
  readonly attempt: number
  /** Aborts when the step's `timeoutMs` has passed. The step is not over until it returns or throws. */
  readonly signal: AbortSignal
}

export type StepContext<Input, Results, Tx> = SagaData<Input, Results> & Work<Tx>

export interface Confirmed<Result> {
  readonly confirmed: true
  readonly result: Result
}

/** The step timed out or was cancelled: it may have happened, or not. */
export interface Unconfirmed {
  readonly confirmed: false
  readonly result: undefined
}

/** A command to another service. `data` must be a pure function: it is called again for a repeat. */
export type Send<Command extends CommandType, Data> = {
  readonly send: Command
  readonly data: (saga: Data) => DataOf<Command>
} & (None extends PublishOptions<Command>
  ? { readonly options?: (saga: Data) => PublishOptions<Command> }
  : { readonly options: (saga: Data) => PublishOptions<Command> })

/** A local step, or a command. The result of a command is the payload of its reply. */
export type Action<Data, Tx, Result, Command extends CommandType> =
  | { readonly run: (context: Data & Work<Tx>) => Result; readonly send?: undefined }
  | (Send<Command, Data> & { readonly run?: undefined })

export type Compensation<Data, Tx, Command extends CommandType> =
  ((context: Data & Work<Tx>) => unknown) | Send<Command, Data>

export type ResultOf<Result, Command extends CommandType> = [Command] extends [never]
  ? Stored<Awaited<Result>>
  : DataOf<Command['replies'][number]>

export interface Refused<Step extends string = string, Name extends string = string, Data = unknown> {
  readonly reason: 'refused'
  readonly step: Step
  readonly refusal: Name
  readonly data: Data
}

type RefusedBy<Step extends string, Type> = Type extends AnyEventType
  ? Refused<Step, Type['name'], DataOf<Type>>
  : never

export type RefusalsOf<Step extends string, Command extends CommandType> = [Command] extends [never]
  ? Refused<Step>
  : RefusedBy<Step, Command['refusals'][number]>

/** Why a saga was compensated. `failed` is a step that kept throwing. */
export type Failure<Refusals = Refused> =
  Refusals | { readonly reason: 'timed-out' | 'failed' | 'cancelled'; readonly step: string }

export type Outcome<Results = Readonly<Record<string, unknown>>, Refusals = Refused> =
  | { readonly state: 'completed'; readonly results: Results }
  | { readonly state: 'compensated'; readonly failure: Failure<Refusals> }

export type Ending = Outcome['state']

export interface LockOptions {
  /** `wait`, the default, queues the saga. `reject` makes `start` throw a `SagaLockedError`. */
  readonly whenLocked?: 'wait' | 'reject'
}

/** The rest is a definition as the engine reads it, without the user's types. */
export type Local = (context: object) => unknown

export interface Remote {
  readonly send: CommandType
  readonly data: (saga: object) => unknown
  readonly options?: (saga: object) => object
}

export interface Step {
  readonly name: string
  readonly kind: 'compensatable' | 'pivot' | 'retriable'
  readonly action: Local | Remote
  readonly compensation: Local | Remote | undefined
  readonly onEnd: Local | undefined
  readonly timeoutMs: number | undefined
  readonly maxAttempts: number | undefined
}

export interface Plan {
  readonly name: string
  readonly version: number
  readonly steps: readonly Step[]
  readonly locks: readonly (Required<LockOptions> & { entities(input: unknown): string | readonly string[] })[]
  readonly onEnd: Local | undefined
}
