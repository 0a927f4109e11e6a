import type { AnyEventType } from '../contract/event-type.js'
import type { DeclareConsumer } from '../inbox/protocol.js'
import type { Running } from '../runtime/runtime.js'
import { sagas } from '../stores/saga-tables.js'
import { invalidOption } from '../support/settings.js'
import { commandsOf, definitionId, type SagaDefinition } from './definition/define-saga.js'
import type { Outcome, Plan } from './definition/steps.js'
import { announce, reportStranding } from './deployments.js'
import { Instance, notFound } from './engine/instance.js'
import type { SagaRuntime } from './engine/perform.js'
import { Runner } from './engine/runner.js'
import { requireTransaction, sagaIdOf, startSaga } from './engine/start.js'
import { CALL, headerOf, nothingToUndo } from './messages/protocol.js'
import { replyProtocol, takeReply } from './messages/replies.js'
import { describe, type SagaDetails } from './operations.js'
import { Outcomes, type WaitOptions } from './outcomes.js'

/** The sagas of one definition, each known by its key. */
export interface SagaClient<Input, Tx, Results = unknown, Refusals = unknown> {
  /**
   * Starts a saga if and only if `tx` commits. A key starts one saga, ever: a repeat changes nothing, whatever its input.
   *
   * @throws {SagaLockedError} if a lock that says `whenLocked: 'reject'` is held.
   */
  start(tx: Tx, key: string, input: Input): Promise<{ readonly id: string; readonly isNew: boolean }>
  /**
   * Waits for the saga to end, in whichever process it does. Call it after the transaction that started the saga.
   *
   * @throws {EventsealError} `SAGA_UNFINISHED` after `timeoutMs`, `SAGA_NOT_FOUND`, or `SAGA_CLEANED_UP`.
   */
  outcome(key: string, options?: WaitOptions): Promise<Outcome<Results, Refusals>>
  /** Where the saga stands now, if it has been started. */
  find(key: string): Promise<SagaDetails | undefined>
  /**
   * Has the saga compensated, if `tx` commits. False if it is too late: the saga has come to its pivot.
   *
   * @throws {EventsealError} `SAGA_NOT_FOUND`, so that a consumer keeps an event that came before the saga's start.
   */
  cancel(tx: Tx, key: string): Promise<boolean>
}

export const REPLY_CONSUMER = 'saga-replies'

/** The sagas that one service runs. */
export class Orchestrator<Tx> {
  readonly #runtime: SagaRuntime<Tx>
  readonly #declare: DeclareConsumer<Tx>
  readonly #outcomes: Outcomes<Tx>
  readonly #plans = new Map<string, Plan>()
  /** The replies that have a handler, and the topics on which `nothingToUndo` has one. */
  readonly #heard = new Set<AnyEventType | string>()
  #runner: Runner<Tx> | undefined

  constructor(runtime: SagaRuntime<Tx>, declare: DeclareConsumer<Tx>) {
    this.#runtime = runtime
    this.#declare = declare
    this.#outcomes = new Outcomes(runtime)
  }

  register<Input, Results, Refusals>(
    current: SagaDefinition<Input, Tx, Results, Refusals>,
    earlier: readonly SagaDefinition<never, Tx>[],
  ): SagaClient<Input, Tx, Results, Refusals> {
    const plans = [current, ...earlier].map((definition) => definition?.['~plan'])
    if (!plans.every((plan) => plan?.steps.length))
      throw invalidOption('A saga comes from defineSaga(), and needs a step')
    const { name } = current
    const byId = new Map(plans.map((plan) => [definitionId(plan), plan]))
    if (plans.some((plan) => plan.name !== name) || byId.size < plans.length) {
      throw invalidOption(
        `The definitions that follow ${name} must be its earlier ones: the same name, another version`,
      )
    }
    if ([...this.#plans.values()].some((plan) => plan.name === name)) {
      throw invalidOption(`There is already a saga named ${name}. Pass all its versions in one call, the newest first`)
    }
    for (const [id, plan] of byId) {
      this.#plans.set(id, plan)
      this.#listenForReplies(plan)
    }
    return this.#client([definitionId(current['~plan']), current['~plan']]) as SagaClient<Input, Tx, Results, Refusals>
  }

  async start(): Promise<Running> {
    const definitions = [...this.#plans.keys()]
    await reportStranding(this.#runtime, definitions)
    if (definitions.length === 0) return { async stop() {} }
    const announcing = await announce(this.#runtime, definitions)
    const runner = new Runner(this.#runtime, this.#plans, (instance) => this.#outcomes.announce(instance))
    this.#runner = runner
    return {
      stop: async () => {
        this.#runner = undefined
        await Promise.all([runner.stop(), announcing.stop()])
      },
    }
  }

  readonly wake = (): void => this.#runner?.wake()

  /** What this service's sagas could do now and have not, in words. */
  async workLeft(): Promise<string[]> {
    const { name, store, environment } = this.#runtime
    if (this.#plans.size === 0) return []
    const where = {
      service: name,
      due_at: { not: null, lte: environment.now() },
      definition: { in: [...this.#plans.keys()] },
    }
    const due = await store.rows().find(sagas, { where, orderBy: ['due_at'], limit: 1 })
    return due.map(({ saga }) => `a step of ${saga} is due`)
  }

  #wakeAfter(tx: Tx): void {
    if (!this.#runtime.writer.afterCommit(tx, this.wake)) this.#runner?.expect()
  }

  #listenForReplies(plan: Plan): void {
    const runtime = this.#runtime
    for (const { replies, refusals } of commandsOf(plan)) {
      for (const heard of [...replies, ...refusals, replies[0]?.topic ?? '']) {
        if (this.#heard.has(heard)) continue
        this.#heard.add(heard)
        const consumer = this.#declare(REPLY_CONSUMER, {}, replyProtocol(runtime.name))
        consumer.on(typeof heard === 'string' ? nothingToUndo(heard) : heard, async (reply, { tx, delivery }) => {
          if (await takeReply(runtime, runtime.store.rows(tx), reply, headerOf(delivery, CALL))) this.#wakeAfter(tx)
        })
      }
    }
  }

  #client(definition: readonly [string, Plan]): SagaClient<unknown, Tx, unknown, unknown> {
    const runtime = this.#runtime
    const { store, environment } = runtime
    const idOf = (key: string): string => sagaIdOf(runtime.name, definition[1].name, key)
    return {
      start: (tx, key, input) =>
        runtime.writer.guard(tx, () => {
          const started = startSaga(runtime, tx, definition, key, input)
          this.#wakeAfter(tx)
          return started
        }),
      outcome: async (key, options) => this.#outcomes.wait(idOf(key), options),
      async find(key) {
        const instance = await Instance.load(store.rows(), environment, idOf(key))
        return instance && describe(store.rows(), instance, environment.now())
      },
      cancel: (tx, key) =>
        runtime.writer.guard(tx, async () => {
          await requireTransaction(store, tx)
          const id = idOf(key)
          const instance =
            this.#runner?.inHand(tx, id) ?? (await Instance.load(store.rows(tx), environment, id, 'wait'))
          if (!instance) throw notFound(id)
          const isCancelled = instance.cancel()
          if (isCancelled && !instance.hasEnded) await instance.save(store.rows(tx))
          this.#wakeAfter(tx)
          return isCancelled
        }),
    }
  }
}
