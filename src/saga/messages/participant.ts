import type {
  ConsumerOptions,
  HandlerContext,
  PublishArguments,
  PublishOptions,
  ReceivedEvent,
} from '../../contract/client.js'
import type { AnyEventType, CommandType, DataOf } from '../../contract/event-type.js'

/** What `reply` and `refuse` give, for the handler to return. */
export interface Answer {
  readonly name: string
  readonly data: unknown
  readonly options?: PublishOptions
  readonly refused?: true
}

export type Answering<Types extends AnyEventType> = <Type extends Types>(
  type: Type,
  data: DataOf<Type>,
  ...options: PublishArguments<Type>
) => Answer

export interface CommandContext<Command extends CommandType, Tx> extends HandlerContext<Tx> {
  /** The reply is published in `tx`, so it is sent if and only if the handler's writes commit. */
  readonly reply: Answering<Command['replies'][number]>
  /** Whatever the handler has written or published is rolled back, and the refusal is sent. */
  readonly refuse: Answering<Command['refusals'][number]>
  /** With `alwaysRun`: the command that this one compensates, if none of that command's writes committed. */
  readonly uncommitted?: { readonly idempotencyKey: string }
}

/** Carries out one command. If it throws, its writes are rolled back and the command is retried. */
export type CommandHandler<Command extends CommandType, Tx> = (
  command: ReceivedEvent<Command>,
  context: CommandContext<Command, Tx>,
) => Answer | Promise<Answer>

export interface CommandOptions {
  /**
   * Runs a compensation even if its command never committed, for a command with effects outside its transaction.
   * The handler must then look at `uncommitted`. Default false.
   */
  readonly alwaysRun?: boolean
}

export interface Participant<Tx> {
  /**
   * Adds the handler for one command. It runs once for each step of a saga: a repeat gets the recorded answer. It does
   * not run for a command that its saga has given up on, nor for the compensation of one that never took effect.
   */
  on<Command extends CommandType>(
    command: Command,
    handler: CommandHandler<Command, Tx>,
    options?: CommandOptions,
  ): Participant<Tx>
}

export type ParticipantOptions = Omit<ConsumerOptions, 'dropStale'>
