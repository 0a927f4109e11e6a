import { messageOf } from '../contract/errors.js'
import { backoffMs } from '../support/backoff.js'
import type { Environment, Loop, LoopOptions } from '../support/environment.js'
import type { Logger } from './logger.js'

export interface Problem {
  /** The part that is not working, such as `relay`. */
  readonly part: string
  readonly message: string
  readonly since: Date
}

/** Runs a service's background work, and knows which parts of it are failing or stuck. */
export class Monitor {
  readonly #environment: Environment
  readonly #logger: Logger
  readonly #service: string
  readonly #failing = new Map<string, Problem>()
  readonly #busy = new Set<{ part: string; since: number }>()

  constructor(service: string, environment: Environment, logger: Logger) {
    this.#service = service
    this.#environment = environment
    this.#logger = logger
  }

  /** Notes that a part fails, or without an error that it works. Only a change is logged. */
  report(part: string, error?: unknown): void {
    const known = this.#failing.get(part)
    if (error === undefined) {
      if (this.#failing.delete(part)) this.#logger.info({ service: this.#service, part }, 'Working again')
      return
    }
    const message = messageOf(error)
    if (known?.message !== message) this.#logger.error({ service: this.#service, part }, message)
    this.#failing.set(part, { part, message, since: known?.since ?? new Date(this.#environment.now()) })
  }

  /** Forgets the failures of a service that has stopped. */
  clear(): void {
    this.#failing.clear()
  }

  isWorking(part: string): boolean {
    return !this.#failing.has(part)
  }

  /** Runs `work`, which counts as stuck if it takes too long. */
  async watch<Result>(part: string, work: () => Promise<Result>): Promise<Result> {
    const entry = { part, since: this.#environment.now() }
    this.#busy.add(entry)
    try {
      return await work()
    } finally {
      this.#busy.delete(entry)
    }
  }

  /** A loop whose step may fail: the failure is reported, and waited out with backoff. */
  loop({ name, pollMs, step }: LoopOptions): Loop {
    let failures = 0
    let notBefore = 0
    return this.#environment.loop({
      name: `${this.#service}: ${name}`,
      pollMs,
      step: async () => {
        const backingOffMs = notBefore - this.#environment.now()
        if (backingOffMs > 0) return backingOffMs
        try {
          const dueInMs = await this.watch(name, step)
          failures = 0
          this.report(name)
          return dueInMs
        } catch (error) {
          this.report(name, error)
          const waitMs = backoffMs(++failures)
          notBefore = this.#environment.now() + waitMs
          return waitMs
        }
      },
    })
  }

  problems(stalledAfterMs: number): Problem[] {
    const stuck = [...this.#busy]
      .filter(({ since }) => this.#environment.now() - since > stalledAfterMs)
      .map(({ part, since }) => ({ part, message: 'One piece of work has not finished', since: new Date(since) }))
    return [...this.#failing.values(), ...stuck]
  }
}
