import { hasCode } from '../../contract/errors.js'
import { type Attempt, inBatches } from '../../inbox/batches.js'
import type { Running } from '../../runtime/runtime.js'
import { type SagaRow, sagas } from '../../stores/saga-tables.js'
import { expectingMs } from '../../support/backoff.js'
import { type Loop, soonest } from '../../support/environment.js'
import type { Plan } from '../definition/steps.js'
import type { Instance } from './instance.js'
import type { Machine } from './machine.js'
import type { SagaRuntime } from './perform.js'
import { Round, type SagaJob } from './round.js'

const BATCH_SIZE = 100
const MAX_WORKERS = 4
/** How often the first worker looks for sagas that another process has made due. The others only back it up. */
const POLL_MS = 200
const BACKUP_POLL_MS = 1000
/** The wait when another process has the sagas that are due. */
const BUSY_ELSEWHERE_MS = 50
/** Transactions that share rows only undo each other's work, so after a conflict one worker carries on alone. */
const ALONE_FOR_MS = 5000
/** One large round costs far less than several small ones, so a worker helps only once the others have taken this long. */
const HELP_AFTER_MS = 20

interface Worker {
  readonly loop: Loop
  busySince: number | undefined
}

/** Moves on the sagas that are due. One that waits is only a row, which an index keeps out of the way. */
export class Runner<Tx> implements Running {
  readonly #runtime: SagaRuntime<Tx>
  readonly #plans: ReadonlyMap<string, Plan>
  readonly #onEnded: (instance: Instance) => void
  readonly #stopping = new AbortController()
  readonly #workers: Worker[]
  /** The sagas that this process's workers have taken. */
  readonly #taken = new Set<string>()
  readonly #rounds = new Map<Tx, Round<Tx>>()
  #aloneUntil = 0
  /** The last look found more sagas due than one round takes. */
  #isBehind = false
  #expectedAt = Number.NEGATIVE_INFINITY

  constructor(runtime: SagaRuntime<Tx>, plans: ReadonlyMap<string, Plan>, onEnded: (instance: Instance) => void) {
    this.#runtime = runtime
    this.#plans = plans
    this.#onEnded = onEnded
    this.#workers = Array.from({ length: Math.min(MAX_WORKERS, runtime.store.concurrency) }, (_, index) => {
      const name = index === 0 ? 'sagas' : `sagas, worker ${index + 1}`
      let elsewhere: string[] = []
      const step = async (): Promise<number | undefined> => {
        const now = runtime.environment.now()
        if (index > 0 && now < this.#aloneUntil) return undefined
        const helpInMs = index > 0 ? this.#helpInMs(now) : 0
        if (helpInMs > 0) return helpInMs
        worker.busySince = now
        try {
          const { dueInMs, missed } = await this.#step(name, elsewhere)
          elsewhere = missed
          return dueInMs
        } finally {
          worker.busySince = undefined
        }
      }
      const pollMs = index === 0 ? POLL_MS : BACKUP_POLL_MS
      const worker: Worker = { loop: runtime.monitor.loop({ name, pollMs, step }), busySince: undefined }
      return worker
    })
  }

  wake(): void {
    const [first] = this.#workers
    first?.loop.wake()
    if (first?.busySince !== undefined) this.#workers.find(({ busySince }) => busySince === undefined)?.loop.wake()
  }

  /** Looks often for a while, for a saga whose transaction is about to commit. */
  expect(): void {
    this.#expectedAt = this.#runtime.environment.now()
    this.wake()
  }

  /** The saga, if `tx` is a round that has it in hand. Any change must then be made there, or the round would undo it. */
  inHand(tx: Tx, id: string): Instance | undefined {
    return this.#rounds.get(tx)?.machines.get(id)?.instance
  }

  async stop(): Promise<void> {
    this.#stopping.abort()
    await Promise.all(this.#workers.map(({ loop }) => loop.stop()))
  }

  #helpInMs(now: number): number {
    const waits = this.#workers.map(({ busySince }) => (busySince === undefined ? 0 : busySince + HELP_AFTER_MS - now))
    // A clock that was set back must not keep a worker idle.
    return this.#isBehind ? 0 : Math.max(...waits.filter((ms) => ms <= HELP_AFTER_MS))
  }

  /** `missed` has the sagas that another process had locked, which the next step looks past. */
  async #step(part: string, elsewhere: string[]): Promise<{ dueInMs: number | undefined; missed: string[] }> {
    const { environment } = this.#runtime
    const { signal } = this.#stopping
    const { jobs, nextAt } = await this.#take(elsewhere)
    this.#isBehind = jobs.length === BATCH_SIZE
    if (jobs.length === 0) {
      const waitedMs = environment.now() - this.#expectedAt
      const dueInMs = soonest(
        nextAt === undefined ? undefined : nextAt - environment.now(),
        elsewhere.length > 0 ? BUSY_ELSEWHERE_MS : undefined,
        expectingMs(waitedMs),
      )
      return { dueInMs, missed: [] }
    }
    if (this.#isBehind) this.wake()

    const missed = new Set(jobs.map(({ id }) => id))
    try {
      await inBatches(this.#runtime, jobs, { part, batchSize: BATCH_SIZE, signal }, (batch, attempt) =>
        this.#round(batch, attempt, missed),
      )
    } catch (error) {
      if (!signal.aborted) throw error
    } finally {
      for (const { id } of jobs) this.#taken.delete(id)
    }
    return { dueInMs: 0, missed: missed.size === jobs.length ? [...elsewhere, ...missed] : [] }
  }

  async #take(elsewhere: readonly string[]): Promise<{ jobs: SagaJob[]; nextAt?: number }> {
    const { name, store, environment } = this.#runtime
    const now = environment.now()
    const mine = {
      service: name,
      definition: { in: [...this.#plans.keys()] },
      id: { notIn: [...this.#taken, ...elsewhere] },
    }
    // MongoDB uses a partial index only for a query that repeats its condition.
    const look = (when: { lte: number } | { gt: number }, limit: number): Promise<SagaRow[]> =>
      store.rows().find(sagas, { where: { ...mine, due_at: { not: null, ...when } }, orderBy: ['due_at'], limit })
    const due = await look({ lte: now }, BATCH_SIZE)
    if (due.length === 0) return { jobs: [], nextAt: (await look({ gt: now }, 1))[0]?.due_at ?? undefined }
    const jobs = due.flatMap(({ id }) => (this.#taken.has(id) ? [] : { id }))
    for (const { id } of jobs) this.#taken.add(id)
    return { jobs, nextAt: now }
  }

  async #round(batch: readonly SagaJob[], attempt: Attempt<SagaJob>, missed: Set<string>): Promise<number> {
    const runtime = this.#runtime
    try {
      const { round, count } = await runtime.transaction(async (tx) => {
        const round = new Round(runtime, tx, attempt)
        this.#rounds.set(tx, round)
        try {
          return { round, count: await round.run(batch, this.#plans, this.#stopping.signal) }
        } finally {
          this.#rounds.delete(tx)
        }
      })
      for (const [id, machine] of round.machines) {
        missed.delete(id)
        this.#report(machine)
      }
      return count
    } catch (error) {
      if (hasCode(error, 'TRANSACTION_CONFLICT')) this.#aloneUntil = runtime.environment.now() + ALONE_FOR_MS
      throw error
    }
  }

  #report({ instance, hasFlagged, work }: Machine): void {
    const { logger, name: service } = this.#runtime
    const { row, progress } = instance
    const see = `For its error, run: eventseal sagas show ${row.id}`
    if (hasFlagged) logger.error({ service, saga: row.saga, id: row.id, work }, `A saga needs attention. ${see}`)
    if (!instance.hasEnded) return
    if (progress.failure?.reason === 'failed' || progress.failure?.reason === 'timed-out') {
      const { reason, step } = progress.failure
      logger.warn({ service, saga: row.saga, id: row.id, step, reason }, `A saga was compensated. ${see}`)
    }
    this.#onEnded(instance)
  }
}
