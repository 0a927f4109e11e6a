import type { ReceivedEvent } from '../../contract/client.js'
import { EventsealError } from '../../contract/errors.js'
import type { AnyEventType, CommandType } from '../../contract/event-type.js'
import { type Protocol, type ProtocolContext, RunInstead } from '../../inbox/protocol.js'
import type { Rows } from '../../stores/rows.js'
import { calls } from '../../stores/saga-tables.js'
import { digest } from '../engine/instance.js'
import type { SagaRuntime } from '../engine/perform.js'
import type { Answer, Answering, CommandContext, CommandHandler, CommandOptions } from './participant.js'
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

type Uncommitted = CommandContext<CommandType, unknown>['uncommitted']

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

  async answerWith(handler: CommandHandler<CommandType, Tx>, { alwaysRun }: CommandOptions = {}): Promise<void> {
    const call = this.#call
    if (call === undefined) return this.#publish(await this.#ask(handler))
    const earlier = await this.#claim(call, null)
    // No answer is a cancelled command, which nobody waits for.
    if (earlier) return earlier.answer && this.#publish(earlier.answer)

    const uncommitted = await this.#cancelUnanswered()
    const answer =
      alwaysRun || !uncommitted
        ? await this.#ask(handler, uncommitted)
        : { name: NOTHING_TO_UNDO, data: { nothingToUndo: true } }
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

  /** Cancels the command that this one compensates, if that has not run. Gives that command unless it committed. */
  async #cancelUnanswered(): Promise<Uncommitted> {
    const header = headerOf(this.#context.delivery, UNDOES)
    const doubt: Doubt | undefined = header === undefined ? undefined : JSON.parse(header)
    // Only the service that got the command can know what became of it.
    if (!doubt || !this.#participation.handled.has(doubt.type)) return undefined
    const earlier = await this.#claim(doubt.call, doubt.event)
    if (!earlier) this.#participation.onCancelled(this.#context.tx)
    const hasCommitted = earlier?.answer !== undefined && !earlier.answer.refused
    return hasCommitted ? undefined : { idempotencyKey: digest(this.#service, doubt.call) }
  }

  async #ask(handler: CommandHandler<CommandType, Tx>, uncommitted?: Uncommitted): Promise<Answer> {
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
      uncommitted,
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
      new Request(this.#participation, this.#type, command, fresh).answerWith(() => answer, { alwaysRun: true }),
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
