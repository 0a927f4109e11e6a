import { type Attempt, type Job, lockFor, TRANSACTION_BUDGET_MS } from '../../inbox/batches.js'
import { sagas } from '../../stores/saga-tables.js'
import type { Plan } from '../definition/steps.js'
import { Instance } from './instance.js'
import { Locks } from './locks.js'
import { Machine } from './machine.js'
import { perform, type SagaRuntime } from './perform.js'

/** A saga that is due. */
export interface SagaJob extends Job {
  readonly id: string
  /** The work that was last tried. A failure counts only if the saga is still at that work. */
  tried?: string
}

/** The sagas that share one transaction. Each does at most one piece of work in it. */
export class Round<Tx> {
  /** The sagas that this transaction has locked, by id. They are all saved when it ends. */
  readonly machines = new Map<string, Machine>()
  readonly #runtime: SagaRuntime<Tx>
  readonly #tx: Tx
  readonly #attempt: Attempt<SagaJob>
  readonly #locks: Locks

  constructor(runtime: SagaRuntime<Tx>, tx: Tx, attempt: Attempt<SagaJob>) {
    this.#runtime = runtime
    this.#tx = tx
    this.#attempt = attempt
    this.#locks = new Locks(runtime.store.rows(tx), runtime.name)
  }

  /** Gives how many of the jobs it dealt with. */
  async run(jobs: readonly SagaJob[], plans: ReadonlyMap<string, Plan>, signal: AbortSignal): Promise<number> {
    const { store, environment } = this.#runtime
    const now = (): number => environment.now()
    const rows = store.rows(this.#tx)
    const endsAt = now() + TRANSACTION_BUDGET_MS
    // By id alone, so that no query planner is tempted by another index.
    const locked = await lockFor(jobs, (some, lock) =>
      rows.find(sagas, { where: { id: { in: some.map(({ id }) => id) } }, lock }),
    )
    for (const row of locked) {
      const plan = plans.get(row.definition ?? '')
      if (plan && row.due_at !== null && row.due_at <= now())
        this.machines.set(row.id, new Machine(new Instance(row, environment), plan, now))
    }

    let count = 0
    for (const job of jobs) {
      if (this.#attempt.started.length > 0 && (signal.aborted || now() > endsAt)) break
      count++
      const machine = this.machines.get(job.id)
      if (machine) await this.#turn(job, machine)
    }

    const instances = [...this.machines.values()].map(({ instance }) => instance)
    if (instances.length === 0) return count
    await rows.put(
      sagas,
      instances.map((instance) => instance.toRow()),
    )
    // After the write above, which would undo the waking of a saga of this round.
    const ended = instances.filter(({ hasEnded }) => hasEnded)
    await this.#locks.release(new Map(ended.map(({ row, progress }) => [row.id, progress.locks ?? []])), now())
    return count
  }

  async #turn(job: SagaJob, machine: Machine): Promise<void> {
    const { instance } = machine
    const { row, progress } = instance
    const saved = positionOf(machine)
    if (row.state === 'queued' && !progress.cancelled) {
      if ((await this.#locks.blocking(row.id, progress.locks ?? [])).length > 0) {
        row.due_at = null
        return
      }
      instance.note('got its locks')
      machine.begin()
    }
    machine.catchUp()

    const position = positionOf(machine)
    const isDue = (row.due_at ?? 0) <= this.#runtime.environment.now()
    // Local work can have effects that no rollback undoes, so the decision that leads to it commits first.
    const mayStart = position === saved || typeof machine.action === 'object'
    if (isDue && mayStart && (machine.step || machine.hasEndingWork)) {
      if (job.failure && job.tried === position) machine.failed(job.failure.error)
      else await this.#perform(job, machine, position)
    }
    if (!instance.hasEnded && !machine.step && !machine.hasEndingWork) machine.end()
  }

  async #perform(job: SagaJob, machine: Machine, position: string): Promise<void> {
    job.failure = undefined
    job.tried = position
    this.#attempt.started.push(job)
    this.#attempt.inHandler = true
    await perform(this.#runtime, this.#tx, machine)
    this.#attempt.inHandler = false
  }
}

function positionOf({ instance: { row, progress } }: Machine): string {
  return `${row.state} ${progress.index} ${progress.attempts}`
}
