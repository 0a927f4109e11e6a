import type { CommandType } from '../contract/event-type.js'
import type { DeclareConsumer } from '../inbox/protocol.js'
import type { Running } from '../runtime/runtime.js'
import type { Loop } from '../support/environment.js'
import { checkSettings, invalidOption } from '../support/settings.js'
import type { SagaRuntime } from './engine/perform.js'
import { dropCancelled } from './messages/cancelled.js'
import type { CommandHandler, Participant, ParticipantOptions } from './messages/participant.js'
import { commandProtocol, type Participation, Request } from './messages/request.js'

/** The participants that a service has declared. */
export class Participants<Tx> implements Participation<Tx> {
  readonly runtime: SagaRuntime<Tx>
  readonly keepMs: number
  readonly handled = new Set<string>()
  readonly #declare: DeclareConsumer<Tx>
  readonly #owners = new Set<string>()
  #dropping: Loop | undefined

  constructor(runtime: SagaRuntime<Tx>, declare: DeclareConsumer<Tx>, keepMs: number) {
    this.runtime = runtime
    this.keepMs = keepMs
    this.#declare = declare
  }

  declare(name: string, options: ParticipantOptions = {}): Participant<Tx> {
    if ('dropStale' in options)
      throw invalidOption(`The participant ${name} must answer every command: it has no dropStale`)
    const consumer = this.#declare(name, options, commandProtocol)
    this.#owners.add(`${this.runtime.name}/${name}`)
    const participant: Participant<Tx> = {
      on: (type, handler, settings = {}) => {
        if (!type?.replies?.length || typeof handler !== 'function') {
          throw invalidOption(`The participant ${name} needs a command, whose operation has a reply, and a function`)
        }
        checkSettings(`The handler of ${type.name}`, settings, { alwaysRun: undefined })
        consumer.on(type, (command, context) =>
          new Request(this, type, command, context).answerWith(handler as CommandHandler<CommandType, Tx>, settings),
        )
        this.handled.add(type.type)
        return participant
      },
    }
    return participant
  }

  onCancelled(tx: Tx): void {
    this.runtime.writer.afterCommit(tx, () => this.#dropping?.wake())
  }

  start(): Running {
    this.#dropping = this.#owners.size > 0 ? dropCancelled(this.runtime, [...this.#owners]) : undefined
    return this.#dropping ?? { async stop() {} }
  }
}
