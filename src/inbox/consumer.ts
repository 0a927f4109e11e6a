import type { Broker, Subscription } from '../brokers/broker.js'
import { hasCode } from '../contract/errors.js'
import { hasParameters, matchTopic } from '../contract/topic.js'
import type { Running, Runtime } from '../runtime/runtime.js'
import type { Loop } from '../support/environment.js'
import { type ConsumerDefinition, Dispatcher } from './dispatcher.js'
import { takeIn } from './intake.js'
import { REGISTER_EVERY_MS } from './registry.js'
import { retryHeld } from './retries.js'

/** How often a consumer looks for events that were replayed elsewhere, or held by an instance that has since gone. */
const RETRY_POLL_MS = 500
const TOPICS_POLL_MS = 2000

/** The topics that these templates stand for: each plain one, and the existing ones that fit those with parameters. */
export async function resolveTopics(broker: Broker, templates: readonly string[]): Promise<string[]> {
  const patterns = templates.filter(hasParameters)
  const existing = patterns.length > 0 ? await broker.topics() : []
  const matching = existing.filter((topic) => patterns.some((pattern) => matchTopic(pattern, topic)))
  return [...new Set([...templates.filter((template) => !hasParameters(template)), ...matching])].sort()
}

function templatesOf<Tx>({ handlers }: ConsumerDefinition<Tx>): string[] {
  return [...handlers.keys()].flatMap(({ topics }) => topics)
}

/** One instance of a consumer at work. */
export class RunningConsumer<Tx> implements Running {
  readonly #dispatcher: Dispatcher<Tx>
  readonly #stopping = new AbortController()
  readonly #retries: Loop
  readonly #loops: Loop[]
  #subscribed: { topics: string; subscription: Subscription } | undefined

  static async start<Tx>(runtime: Runtime<Tx>, definition: ConsumerDefinition<Tx>): Promise<RunningConsumer<Tx>> {
    const dispatcher = new Dispatcher(runtime, definition)
    await dispatcher.registry.register()
    return new RunningConsumer(dispatcher)
  }

  private constructor(dispatcher: Dispatcher<Tx>) {
    const { runtime, definition, registry } = dispatcher
    this.#dispatcher = dispatcher
    const loop = (name: string, pollMs: number, step: () => Promise<number | undefined>): Loop =>
      runtime.monitor.loop({ name: `${name} of ${definition.id}`, pollMs, step })
    this.#retries = loop('lanes', RETRY_POLL_MS, () => retryHeld(dispatcher, this.#stopping.signal))
    this.#loops = [
      this.#retries,
      loop('topics', TOPICS_POLL_MS, () => this.#subscribe()),
      loop('handlers', REGISTER_EVERY_MS, () =>
        registry.register().then(
          () => undefined,
          // Another instance was registering the same handlers.
          (error) => (hasCode(error, 'TRANSACTION_CONFLICT') ? undefined : Promise.reject(error)),
        ),
      ),
    ]
  }

  /** Looks at once for parked events that were replayed or discarded. */
  lookAtLanes(): void {
    this.#retries.wake()
  }

  async stop(): Promise<void> {
    this.#stopping.abort()
    const subscribed = this.#subscribed
    await Promise.all([subscribed?.subscription.stop(), ...this.#loops.map((loop) => loop.stop())])
  }

  /** Subscribes, and again whenever a topic appears that fits a template with parameters. */
  async #subscribe(): Promise<undefined> {
    const { runtime, definition } = this.#dispatcher
    const topics = await resolveTopics(runtime.broker, templatesOf(definition))
    if (topics.length === 0 || this.#subscribed?.topics === topics.join('\n')) return
    const old = this.#subscribed
    this.#subscribed = undefined
    await old?.subscription.stop()
    if (this.#stopping.signal.aborted) return
    const subscription = runtime.broker.subscribe({
      group: definition.id,
      topics,
      onBatch: (deliveries, signal) => takeIn(this.#dispatcher, deliveries, signal, () => this.lookAtLanes()),
      onHealth: (error) => runtime.monitor.report(`subscription of ${definition.id}`, error),
      onLoss: (error) => runtime.monitor.report(`lost events of ${definition.id}`, error),
    })
    this.#subscribed = { topics: topics.join('\n'), subscription }
  }
}
