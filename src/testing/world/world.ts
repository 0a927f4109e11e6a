import type { Database } from 'better-sqlite3'
import { EventsealError, messageOf } from '../../contract/errors.js'
import { formatDuration } from '../../support/duration.js'
import { mix } from '../chance.js'
import type { VirtualLoop } from './environment.js'
import { Journal } from './journal.js'
import { Log } from './log.js'
import { Scheduler } from './scheduler.js'
import type { Strategy } from './strategy.js'
import type { Task } from './tasks.js'
import { Unawaited } from './unawaited.js'

export interface WorldOptions {
  readonly seed: number
  readonly strategy: Strategy
  /** In a simulation, sends take turns and each turn takes a millisecond. */
  readonly isSimulated: boolean
  readonly maxSteps: number
  readonly stuckAfterMs: number
  openDatabase(service: string, sql: string): Database
  /** Called when an invariant breaks, or the services do not settle. Nothing runs after it. */
  onHalt(error: Error): void
}

/** Holds unless it throws or gives `false`. */
export interface Invariant {
  readonly name: string
  check(): unknown
}

export class InvariantBroken extends EventsealError {
  override readonly name: string = 'InvariantBroken'
  readonly invariant: string

  constructor(invariant: string, options?: ErrorOptions) {
    super('INVARIANT_BROKEN', `"${invariant}" does not hold${options ? `: ${messageOf(options.cause)}` : ''}`, options)
    this.invariant = invariant
  }
}

const CHECKING: Task = { id: 0, kind: 'unscheduled', label: 'an invariant' }

/** What the code of a process that has died waits for. */
export function never(): Promise<never> {
  return new Promise(() => {})
}

export async function verify(invariants: readonly Invariant[]): Promise<void> {
  for (const { name, check } of invariants) {
    let result: unknown
    try {
      result = check()
      // Most checks are synchronous, and they run after every step.
      if (typeof result === 'object') result = await result
    } catch (cause) {
      throw new InvariantBroken(name, { cause })
    }
    if (result === false) throw new InvariantBroken(name)
  }
}

/** What the services of one test or schedule share. */
export class World {
  readonly scheduler: Scheduler
  readonly journal: Journal
  readonly log = new Log()
  readonly loops = new Set<VirtualLoop>()
  readonly invariants: Invariant[] = []
  readonly unawaited = new Unawaited()
  readonly options: WorldOptions
  /** The name of each request that was made, by id. */
  readonly requests = new Map<number, string>()
  readonly #counts = new Map<string, number>()
  readonly #waiting = new Set<(error: Error) => void>()
  #failure: Error | undefined
  #checkedRevision = 0

  constructor(options: WorldOptions) {
    this.options = options
    this.scheduler = new Scheduler({
      ...options,
      tickMs: options.isSimulated ? 1 : 0,
      check: () => this.#check(),
      poll: () => [...this.loops].filter((loop) => loop.poll()).length > 0,
      onDelay: (ms, waiting) => {
        const labels = [...new Set(waiting.map(({ label }) => label))]
        this.journal.fault(undefined, `${formatDuration(ms)} pass, holding up ${labels.join('; ')}`)
      },
    })
    this.journal = new Journal(this.scheduler)
  }

  /** An id for the next piece of work with this label. */
  nextId(label: string): number {
    const count = (this.#counts.get(label) ?? 0) + 1
    this.#counts.set(label, count)
    return mix(count, label)
  }

  /** Runs the services until `begin` has given its answer. It rejects if they are shut down first. */
  call<Result>(begin: (answer: (outcome: () => Result) => void) => void): Promise<Result> {
    if (this.#failure) return Promise.reject(this.#failure)
    return new Promise((resolve, reject) => {
      this.#waiting.add(reject)
      const answer = this.scheduler.call()
      begin((outcome) =>
        answer(() => {
          this.#waiting.delete(reject)
          if (!this.options.isSimulated) this.scheduler.steps = 0
          try {
            resolve(outcome())
          } catch (error) {
            reject(error)
          }
        }),
      )
    })
  }

  /** Runs the test's own call into a service as a task. */
  direct<Result>(label: string, work: () => Promise<Result>, kind: Task['kind'] = 'direct'): Promise<Result> {
    const { scheduler } = this
    const task = { id: this.nextId(label), kind, label }
    return this.call((answer) =>
      scheduler.soon(undefined, () => scheduler.tasks.start(task, () => outcomeOf(work).then(answer))),
    )
  }

  /** Runs the services for `ms` on the clock, or without it until they have nothing left to do. */
  run(ms?: number): Promise<void> {
    const { scheduler } = this
    if (scheduler.tasks.current) {
      const problem = 'A handler, request or invariant cannot run the kit that runs it. To wait, use kit.clock.sleep'
      return Promise.reject(new EventsealError('KIT_MISUSED', problem))
    }
    const until = ms === undefined ? undefined : scheduler.clock.now + ms
    return this.call((answer) => scheduler.pause(until, () => answer(() => {})))
  }

  /** In a simulation, a request that fails and that nobody awaits fails its schedule, and not the whole process. */
  watch<Result>(answer: Promise<Result>): Promise<Result> {
    return this.options.isSimulated ? this.unawaited.watch(answer) : answer
  }

  /** Rejects every call of the test, now and later. */
  reject(error: Error): void {
    this.#failure ??= error
    for (const reject of this.#waiting) reject(error)
    this.#waiting.clear()
  }

  #check(): boolean {
    const { journal, scheduler, invariants } = this
    if (invariants.length === 0 || this.#checkedRevision === journal.revision) return false
    const seen = journal.entries.length
    const end = (): void => {
      // A transaction in which an invariant reads is no part of the story.
      journal.entries.length = seen
      this.#checkedRevision = journal.revision
    }
    scheduler.tasks.start(CHECKING, () =>
      verify(invariants).then(end, (error) => {
        end()
        scheduler.halt(error)
      }),
    )
    return true
  }
}

/** Runs `work`, and gives a function that returns or throws what it did. */
export async function outcomeOf<Result>(work: () => Result | Promise<Result>): Promise<() => Result> {
  try {
    const result = await work()
    return () => result
  } catch (error) {
    return () => {
      throw error
    }
  }
}
