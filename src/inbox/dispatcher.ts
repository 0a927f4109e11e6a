import { createHash } from 'node:crypto'
import { inspect } from 'node:util'
import type { Delivery } from '../brokers/broker.js'
import type { ConsumerOptions, Handler, ReceivedEvent } from '../contract/client.js'
import { hasCode } from '../contract/errors.js'
import type { AnyEventType } from '../contract/event-type.js'
import type { Setback } from '../runtime/lanes.js'
import type { Runtime } from '../runtime/runtime.js'
import { type Counts, traceHandler } from '../runtime/telemetry.js'
import { returnedAfterEnd } from '../stores/faults.js'
import { backoffMs } from '../support/backoff.js'
import { type Attempt, type Job, TRANSACTION_BUDGET_MS } from './batches.js'
import { Marks } from './marks.js'
import { type Protocol, type ProtocolContext, type ProtocolHandler, RunInstead } from './protocol.js'
import { type Received, Receiver } from './receive.js'
import { Registry } from './registry.js'

export interface ConsumerDefinition<Tx> extends Required<ConsumerOptions> {
  /** `service/consumer`: the name that the broker and the inbox know. */
  readonly id: string
  readonly handlers: ReadonlyMap<AnyEventType, Handler<AnyEventType, Tx>>
  readonly protocol?: Protocol
}

export interface EventJob extends Job {
  received: Received
  /** A handler has had `received.event`, and may have changed it. */
  used?: boolean
  /** Runs in place of the event's own handler. */
  instead?: ProtocolHandler<unknown>
}

const MAX_RETRY_DELAY_MS = 60_000

class Context<Tx> implements ProtocolContext<Tx> {
  constructor(
    readonly tx: Tx,
    readonly attempt: number,
    readonly delivery: Delivery,
    readonly isInstead: boolean,
    private readonly identity: readonly string[],
  ) {}

  get idempotencyKey(): string {
    return createHash('sha256').update(JSON.stringify(this.identity)).digest('hex').slice(0, 32)
  }
}

/** A handler's error can quote the payload, so only its kind may be logged. */
function kindOf(error: unknown): string {
  if (!(error instanceof Error)) return typeof error
  return 'code' in error && /^\w{1,40}$/.test(String(error.code)) ? `${error.name} ${error.code}` : error.name
}

/** What one consumer does with an event, whether it comes from the broker or from a lane. */
export class Dispatcher<Tx> {
  readonly runtime: Runtime<Tx>
  readonly definition: ConsumerDefinition<Tx>
  readonly receiver: Receiver
  readonly registry: Registry<Tx>
  /** About how long a handler has taken of late. It follows a rise at once, and a fall slowly. */
  handlerMs: number | undefined

  constructor(runtime: Runtime<Tx>, definition: ConsumerDefinition<Tx>) {
    const types = [...definition.handlers.keys()]
    this.runtime = runtime
    this.definition = definition
    this.receiver = new Receiver(types, definition.protocol)
    this.registry = new Registry(runtime, definition.id, types)
  }

  /** Runs `work` with a fresh round in a transaction, and reports the round's outcomes once that has committed. */
  async transaction(
    jobs: readonly EventJob[],
    attempt: Attempt<EventJob>,
    signal: AbortSignal,
    work: (round: Round<Tx>) => Promise<number>,
  ): Promise<number> {
    const { runtime, definition } = this
    const { round, count } = await runtime.transaction(async (tx) => {
      const rows = runtime.store.rows(tx)
      const lanes = jobs.map(({ received }) => received.lane)
      const applied = definition.dropStale
        ? await Marks.read(rows, { consumer: definition.id, kind: 'applied' }, lanes)
        : undefined
      const round = new Round(this, tx, attempt, signal, applied)
      const count = await work(round)
      await applied?.save(rows)
      return { round, count }
    })
    round.report()
    const calls = attempt.started.length
    if (calls > 0) this.handlerMs = Math.max(round.inHandlersMs / calls, (this.handlerMs ?? 0) * 0.8)
    return count
  }
}

/** The events that share one transaction. */
export class Round<Tx> {
  readonly tx: Tx
  readonly counts = { applied: 0, duplicate: 0, unhandled: 0, stale: 0, failed: 0, parked: 0 }
  inHandlersMs = 0
  readonly #dispatcher: Dispatcher<Tx>
  readonly #attempt: Attempt<EventJob>
  readonly #signal: AbortSignal
  readonly #applied: Marks | undefined
  readonly #endsAt: number
  readonly #setbacks: { job: EventJob; setback: Setback }[] = []

  constructor(
    dispatcher: Dispatcher<Tx>,
    tx: Tx,
    attempt: Attempt<EventJob>,
    signal: AbortSignal,
    applied: Marks | undefined,
  ) {
    this.#dispatcher = dispatcher
    this.tx = tx
    this.#attempt = attempt
    this.#signal = signal
    this.#applied = applied
    this.#endsAt = dispatcher.runtime.environment.now() + TRANSACTION_BUDGET_MS
  }

  /** True when the transaction should commit what it has, and leave the other events for the next. */
  get isOver(): boolean {
    if (this.#attempt.started.length === 0) return false
    return this.#signal.aborted || this.#dispatcher.runtime.environment.now() > this.#endsAt
  }

  /** Deals with an event whose turn it is, or gives the reason to hold it. Rejects if its handler does. */
  async dispatch(job: EventJob, earlierAttempts: number): Promise<Setback | undefined> {
    const { received } = job
    const attempts = earlierAttempts + 1
    if (received.fault)
      return this.setBack(job, { code: 'EVENT_INVALID', error: received.fault, attempts, dueAt: null })
    if (job.failure?.error instanceof RunInstead) {
      job.instead = job.failure.error.handler
      job.failure = undefined
    }
    if (job.failure) return this.setBack(job, this.#afterFailure(job.failure.error, attempts, received))
    if (!received.event) return this.#withoutHandler(received, earlierAttempts)

    const keyed = received.delivery.key !== null
    if (keyed && this.#applied?.isStale(received)) {
      this.counts.stale++
      return undefined
    }
    await this.#callHandler(job, attempts)
    if (keyed) this.#applied?.raise([received.lane, String(received.sequence ?? 0), received.time])
    this.counts.applied++
    return undefined
  }

  setBack(job: EventJob, setback: Setback): Setback {
    this.#setbacks.push({ job, setback })
    if (job.failure) this.counts.failed++
    if (setback.dueAt === null) this.counts.parked++
    return setback
  }

  report(): void {
    const { runtime, definition } = this.#dispatcher
    for (const [outcome, count] of Object.entries(this.counts))
      runtime.metrics.add(definition.id, outcome as keyof Counts, count)
    const [first] = this.#attempt.started
    if (first) runtime.metrics.delay(definition.id, runtime.environment.now() - first.received.time)
    for (const { job, setback } of this.#setbacks) {
      const { id, type } = job.received
      const cause = job.failure ? kindOf(job.failure.error) : setback.code
      const fields = { consumer: definition.id, event: id, type, attempts: setback.attempts, cause }
      if (setback.dueAt === null)
        runtime.logger.error(fields, 'Parked an event. For its error, run: eventseal parked list')
      else runtime.logger.warn(fields, 'A handler failed, and will be tried again')
    }
  }

  async #callHandler(job: EventJob, attempt: number): Promise<void> {
    const { runtime, definition, receiver } = this.#dispatcher
    if (job.used) job.received = receiver.receive(job.received.delivery)
    job.used = true
    const { id, source, type, delivery, event, eventType } = job.received
    const handler = (job.instead ?? definition.handlers.get(eventType as AnyEventType)) as ProtocolHandler<Tx>
    const context = new Context(this.tx, attempt, delivery, job.instead !== undefined, [definition.id, source, id])
    this.#attempt.started.push(job)
    this.#attempt.inHandler = true
    runtime.environment.observe?.({ consumer: definition.id, delivery, attempt })
    const calledAt = runtime.environment.now()
    await traceHandler({ id, type, topic: delivery.topic }, delivery.headers, definition.id, () =>
      handler(event as ReceivedEvent, context),
    )
    this.inHandlersMs += runtime.environment.now() - calledAt
    this.#attempt.inHandler = false
    if (!runtime.store.isOpen(this.tx)) throw returnedAfterEnd('handler')
  }

  #afterFailure(error: unknown, attempts: number, { delivery }: Received): Setback {
    const { runtime, definition } = this.#dispatcher
    if (hasCode(error, 'REPLY_UNEXPECTED')) return { code: error.code, error: error.message, attempts, dueAt: null }
    const triesAgain = attempts < definition.maxAttempts || definition.protocol?.neverParks?.(delivery)
    const delayMs = backoffMs(attempts, definition.retryDelayMs, Math.max(definition.retryDelayMs, MAX_RETRY_DELAY_MS))
    const dueAt = triesAgain ? runtime.environment.now() + delayMs : null
    return { code: 'HANDLER_FAILED', error: typeof error === 'string' ? error : inspect(error), attempts, dueAt }
  }

  #withoutHandler(received: Received, attempts: number): Setback | undefined {
    const { runtime, registry } = this.#dispatcher
    if (registry.isHandledElsewhere(received)) {
      const error = 'Waiting for an instance of this consumer that has a handler for it'
      return { code: 'AWAITING_HANDLER', error, attempts, dueAt: runtime.environment.now() + 100 }
    }
    this.counts.unhandled++
    return undefined
  }
}
