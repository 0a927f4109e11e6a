import type { Consumer, ConsumerOptions, Handler } from '../contract/client.js'
import type { AnyEventType } from '../contract/event-type.js'
import type { ConsumerDefinition } from '../inbox/dispatcher.js'
import type { Protocol } from '../inbox/protocol.js'
import { checkName, checkSettings, invalidOption } from '../support/settings.js'

interface Declared<Tx> extends ConsumerDefinition<Tx> {
  readonly handlers: Map<AnyEventType, Handler<AnyEventType, Tx>>
}

const DEFAULTS: Required<ConsumerOptions> = { batchSize: 500, maxAttempts: 8, retryDelayMs: 250, dropStale: false }

/** The consumers that a service has declared. */
export class Consumers<Tx> {
  readonly #service: string
  readonly #checkNotStarted: () => void
  readonly #declared = new Map<string, Declared<Tx>>()

  constructor(service: string, checkNotStarted: () => void) {
    this.#service = service
    this.#checkNotStarted = checkNotStarted
  }

  get definitions(): ConsumerDefinition<Tx>[] {
    return [...this.#declared.values()].filter(({ handlers }) => handlers.size > 0)
  }

  /** Declaring a name again gives the same consumer, so one consumer can take the events of several contracts. */
  declare(name: string, options: ConsumerOptions = {}, protocol?: Protocol): Consumer<Tx> {
    this.#checkNotStarted()
    checkName('consumer', name)
    checkSettings(`The consumer ${name}`, options, {
      batchSize: 1,
      maxAttempts: 1,
      retryDelayMs: 0,
      dropStale: undefined,
    })
    const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined))
    const earlier: Declared<Tx> = this.#declared.get(name) ?? {
      ...DEFAULTS,
      id: `${this.#service}/${name}`,
      handlers: new Map(),
    }
    this.#declared.set(name, { ...earlier, ...given, protocol: protocol ?? earlier.protocol })

    const consumer: Consumer<Tx> = {
      on: (type, handler) => {
        this.#checkNotStarted()
        if (typeof handler !== 'function' || !type?.payload) {
          throw invalidOption(`The consumer ${name} needs an event from the generated code, and a function`)
        }
        if (earlier.handlers.has(type))
          throw invalidOption(`The consumer ${name} already has a handler for ${type.name}`)
        earlier.handlers.set(type, handler as Handler<AnyEventType, Tx>)
        return consumer
      },
    }
    return consumer
  }
}
