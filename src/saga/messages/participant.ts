import type {
  ConsumerOptions,
  HandlerContext,
  PublishArguments,
  PublishOptions,
  ReceivedEvent,
} from '../../contract/client.js'
import { EventsealError } from '../../contract/errors.js'
import type { AnyEventType, CommandType, DataOf } from '../../contract/event-type.js'
import { type Protocol, type ProtocolContext, RunInstead } from '../../inbox/protocol.js'
import type { Rows } from '../../stores/rows.js'
import { calls } from '../../stores/saga-tables.js'
import { digest } from '../engine/instance.js'
import type { SagaRuntime } from '../engine/perform.js'
import {
  CALL,
  CAUSE,
  type Doubt,
  headerOf,
  NOTHING_TO_UNDO,
  nothingToUndo,
  parseCall,
  ROLE,
  UNDOES,
} from './protocol.js'

/** What `reply` and `refuse` give, for the handler to return. */
export interface Answer {
  readonly name: string
  readonly data: unknown
  readonly options?: PublishOptions
  readonly refused?: true
}

type Answering<Types extends AnyEventType> = <Type extends Types>(
  type: Type,
  data: DataOf<Type>,
  ...options: PublishArguments<Type>
) => Answer

export interface CommandContext<Command extends CommandType, Tx> extends HandlerContext<Tx> {
  /** The reply is published in `tx`, so it is sent if and only if the handler's writes commit. */
  readonly reply: Answering<Command['replies'][number]>
  /** Whatever the handler has written or published is rolled back, and the refusal is sent. */
  readonly refuse: Answering<Command['refusals'][number]>
}

/** Carries out one command. If it throws, its writes are rolled back and the command is retried. */
export type CommandHandler<Command extends CommandType, Tx> = (
  command: ReceivedEvent<Command>,
  context: CommandContext<Command, Tx>,
) => Answer | Promise<Answer>

export interface Participant<Tx> {
  /**
   * Adds the handler for one command. It runs once for each step of a saga: a repeat gets the recorded answer. It does
   * not run for a command that its saga has given up on, nor for the compensation of one that never took effect.
   */
  on<Command extends CommandType>(command: Command, handler: CommandHandler<Command, Tx>): Participant<Tx>
}

export type ParticipantOptions = Omit<ConsumerOptions, 'dropStale'>

export const commandProtocol: Protocol = {
  // A compensation must not wait behind the command that it is there to cancel.
  laneOf: (delivery) => (headerOf(delivery, ROLE) === 'compensation' ? headerOf(delivery, CALL) : undefined),
  neverParks: (delivery) => headerOf(delivery, ROLE) !== undefined,
}

export interface Participation<Tx> {
  readonly runtime: SagaRuntime<Tx>
  /** The types of all the commands that the service handles. */
  readonly handled: ReadonlySet<string>
  /** How long answers are remembered. */
  readonly keepMs: number
  /** Called inside a transaction that has cancelled a command. */
  onCancelled(tx: Tx): void
}

const reply: Answering<AnyEventType> = ({ name }, data, ...[options]) => ({ name, data, options })
const refuse: Answering<AnyEventType> = ({ name }, data, ...[options]) => ({ name, data, options, refused: true })

/** One delivery of a command, in its transaction. */
export class Request<Tx> {
  readonly #participation: Participation<Tx>
  readonly #type: CommandType
  readonly #command: ReceivedEvent
  readonly #context: ProtocolContext<Tx>
  readonly #rows: Rows
  readonly #service: string
  /** Absent for a command that no saga sent. */
  readonly #call: string | undefined

  constructor(
    participation: Participation<Tx>,
    type: CommandType,
    command: ReceivedEvent,
    context: ProtocolContext<Tx>,
  ) {
    this.#participation = participation
    this.#type = type
    this.#command = command
    this.#context = context
    this.#rows = participation.runtime.store.rows(context.tx)
    this.#service = participation.runtime.name
    this.#call = headerOf(context.delivery, CALL)
  }

  async answerWith(handler: CommandHandler<CommandType, Tx>): Promise<void> {
    const call = this.#call
    if (call === undefined) return this.#publish(await this.#ask(handler))
    const earlier = await this.#claim(call, null)
    // No answer is a cancelled command, which nobody waits for.
    if (earlier) return earlier.answer && this.#publish(earlier.answer)

    const isNeeded = await this.#cancelUnanswered()
    const answer = isNeeded ? await this.#ask(handler) : { name: NOTHING_TO_UNDO, data: { nothingToUndo: true } }
    await this.#publish(answer)
    const answered_at = Math.max(this.#participation.runtime.environment.now(), parseCall(call)?.time ?? 0)
    await this.#rows.update(
      calls,
      { service: this.#service, call },
      { set: { answer: JSON.stringify(answer), answered_at } },
    )
  }

  /** Of a command and its compensation, the first to write this row decides whether the command runs. */
  async #claim(call: string, cancelled_event: string | null): Promise<{ answer: Answer | undefined } | undefined> {
    const { runtime, keepMs } = this.#participation
    const service = this.#service
    const time = parseCall(call)?.time
    if (time === undefined)
      throw new EventsealError('COMMAND_INVALID', `${this.#type.name} has a malformed saga header`)
    const [claimed] = await this.#rows.insert(calls, [
      { service, call, answer: null, answered_at: null, cancelled_event },
    ])
    if (claimed && time >= runtime.environment.now() - keepMs) return undefined
    const [row] = claimed ? [] : await this.#rows.find(calls, { where: { service, call } })
    if (row) return { answer: row.answer === null ? undefined : JSON.parse(row.answer) }
    throw new EventsealError(
      'COMMAND_TOO_OLD',
      `${this.#type.name} concerns a command older than the answers that ${service} keeps, which may have run already. If it has not, raise cleanUp.answersMs`,
    )
  }

  /** Cancels the command that this one compensates, if that has not run. False if there is nothing to undo. */
  async #cancelUnanswered(): Promise<boolean> {
    const header = headerOf(this.#context.delivery, UNDOES)
    const doubt: Doubt | undefined = header === undefined ? undefined : JSON.parse(header)
    // Only the service that got the command can know what became of it.
    if (!doubt || !this.#participation.handled.has(doubt.type)) return true
    const earlier = await this.#claim(doubt.call, doubt.event)
    if (!earlier) this.#participation.onCancelled(this.#context.tx)
    return earlier?.answer !== undefined && !earlier.answer.refused
  }

  async #ask(handler: CommandHandler<CommandType, Tx>): Promise<Answer> {
    const context = this.#context
    const service = this.#service
    const call = this.#call
    const answer = await handler(this.#command as ReceivedEvent<CommandType>, {
      tx: context.tx,
      attempt: context.attempt,
      get idempotencyKey() {
        return call === undefined ? context.idempotencyKey : digest(service, call)
      },
      reply,
      refuse,
    })
    const allowed = answer?.refused ? this.#type.refusals : this.#type.replies
    if (!allowed.some(({ name }) => name === answer?.name)) {
      throw new EventsealError(
        'REPLY_INVALID',
        `The handler of ${this.#type.name} must return reply() or refuse(), with a message that the contract gives it`,
      )
    }
    if (!answer.refused || context.isInstead) return answer
    throw new RunInstead<Tx>((command, fresh) =>
      new Request(this.#participation, this.#type, command, fresh).answerWith(() => answer),
    )
  }

  async #publish({ name, data, options }: Answer): Promise<void> {
    const { replies, refusals } = this.#type
    const { id, parameters } = this.#command
    const extensions: Record<string, string> = this.#call === undefined ? { [CAUSE]: id } : { [CALL]: this.#call }
    const declared = [...replies, ...refusals].find((type) => type.name === name)
    const type = declared ?? nothingToUndo(replies[0]?.topic ?? '')
    const outgoing = { ...(declared ? options : { parameters }), type, data, extensions }
    await this.#participation.runtime.writer.publish(this.#context.tx, [outgoing])
  }
}
