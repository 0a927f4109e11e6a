import { hasCode } from '../../contract/errors.js'
import { mix } from '../chance.js'
import { stepsOf } from '../timeline/steps.js'
import { oneAtATime, type Strategy } from '../world/strategy.js'
import { InvariantBroken } from '../world/world.js'
import { explore, type FaultOptions } from './explore.js'
import { type Choice, follow, type Plan, prune } from './plan.js'
import type { Run } from './run.js'

/** Shrinking is bounded by work and not by time, so that a seed gives the same result on any machine. */
const MAX_RUNS = 600
const MAX_CHOICES = 40_000
const FRESH_TRIES_FOR_REQUEST = 15
const FRESH_TRIES = 60

interface ShrinkOptions {
  readonly seed: number
  readonly faults: FaultOptions
  run(strategy: Strategy): Promise<Run>
}

/** Two runs fail in the same way if this is equal. */
export function signatureOf({ failure }: Run): string | undefined {
  if (!failure) return undefined
  const { error } = failure
  if (error instanceof InvariantBroken) return error.invariant
  if (hasCode(error, 'NEVER_SETTLED', 'STUCK')) return error.code
  return error instanceof Error ? `${error.name} ${error.stack?.match(/^\s+at .*/m)?.[0]}` : typeof error
}

/** Fewer steps come first, and then fewer faults. */
function costOf({ entries }: Run): number {
  const steps = stepsOf(entries)
  return steps.length + steps.filter(({ isFault }) => isFault).length / 100
}

/** Looks for a shorter schedule that fails in the same way. */
export class Shrinker {
  readonly #options: ShrinkOptions
  readonly #signature: string | undefined
  #best: Run
  #cost: number
  /** The scenario fails even when nothing races. */
  #isPlain = false
  #runs = 0
  #choices = 0

  constructor(failed: Run, options: ShrinkOptions) {
    this.#options = options
    this.#signature = signatureOf(failed)
    this.#best = failed
    this.#cost = costOf(failed)
  }

  async shrink(): Promise<Run> {
    this.#isPlain = signatureOf(await this.#attempt(oneAtATime)) === this.#signature
    for (let before = Infinity; this.#cost < before; ) {
      before = this.#cost
      await this.#try({ ...this.#best.plan, choices: [] })
      await this.#dropFaults()
      await this.#omitRequests()
      await this.#try({ ...this.#best.plan, batches: false })
      await this.#postpone()
      await this.#bringTogether()
      if (this.#cost === before) await this.#searchAfresh(this.#best.plan.omitted, FRESH_TRIES)
    }
    return this.#best
  }

  get #isSpent(): boolean {
    return this.#runs >= MAX_RUNS || this.#choices >= MAX_CHOICES
  }

  async #attempt(strategy: Strategy): Promise<Run> {
    const run = await this.#options.run(strategy)
    this.#runs++
    this.#choices += run.plan.choices.length
    return run
  }

  /** Keeps the run if it fails in the same way and costs no more, and says whether it did. */
  #offer(run: Run, mayTie: boolean): boolean {
    if (signatureOf(run) !== this.#signature) return false
    const cost = costOf(run)
    if (cost > this.#cost || (cost === this.#cost && !mayTie)) return false
    this.#best = run
    this.#cost = cost
    return true
  }

  async #try(plan: Plan, mayTie = true): Promise<boolean> {
    return !this.#isSpent && this.#offer(await this.#attempt(follow(plan)), mayTie)
  }

  /** Replaces `count` choices of the best plan. */
  #tryEdit(index: number, count: number, ...replacement: Choice[]): Promise<boolean> {
    const { plan } = this.#best
    return this.#try({ ...plan, choices: plan.choices.toSpliced(index, count, ...replacement) }, false)
  }

  async #dropFaults(): Promise<void> {
    for (let index = this.#best.plan.choices.length - 1; index >= 0; index--) {
      const choice = this.#best.plan.choices[index]
      if (choice && 'delay' in choice) await this.#tryEdit(index, 1)
      else if (choice?.fault) await this.#tryEdit(index, 1, { ...choice, fault: undefined })
    }
  }

  /** Leaves out requests, by halves and then one by one. */
  async #omitRequests(): Promise<void> {
    const made = (): number[] => [...this.#best.requests.keys()].filter((id) => !this.#best.plan.omitted.has(id))
    for (let size = Math.floor(made().length / 2); size >= 1; size = Math.floor(size / 2)) {
      for (let end = made().length; end > 0 && !this.#isSpent; end -= size) {
        const chunk = made().slice(Math.max(0, end - size), end)
        const omitted = new Set([...this.#best.plan.omitted, ...chunk])
        if (chunk.length === 0 || !(await this.#isFair(omitted))) continue
        if (await this.#try({ ...this.#best.plan, omitted })) continue
        if (size === 1) await this.#searchAfresh(omitted, FRESH_TRIES_FOR_REQUEST)
      }
    }
  }

  /**
   * A scenario may count on a request, and fail only for want of it. So requests are left out only if the rest pass
   * when nothing races. A plain failure has no such test, and loses requests only if it did not wait for the end.
   */
  async #isFair(omitted: ReadonlySet<number>): Promise<boolean> {
    if (this.#isPlain) return this.#best.failure?.isAtEnd === false
    return !(await this.#attempt({ ...oneAtATime, omits: (id) => omitted.has(id) })).failure
  }

  /** A choice that is taken out comes after all the others, and so never, if the failure comes first. */
  async #postpone(): Promise<void> {
    for (let index = this.#best.plan.choices.length - 1; index >= 0 && !this.#isSpent; index--) {
      const { plan } = this.#best
      if (index < plan.choices.length)
        await this.#try({ ...plan, choices: prune(plan.choices, (_, at) => at === index) }, false)
    }
  }

  /** Brings each turn together with the one that led to it, as a person would then count the two as one. */
  async #bringTogether(): Promise<void> {
    for (let index = 1; index < this.#best.plan.choices.length && !this.#isSpent; index++) {
      const { choices } = this.#best.plan
      const choice = choices[index] as Choice
      if (!('id' in choice) || choice.readyAt === 0 || choice.readyAt === index) continue
      const cause = choices[choice.readyAt - 1] as Choice
      const between = choices.slice(choice.readyAt, index)
      const tryOrder = (...order: Choice[]): Promise<boolean> =>
        this.#tryEdit(choice.readyAt - 1, order.length, ...order)
      if (!(await tryOrder(cause, choice, ...between))) await tryOrder(...between, cause, choice)
    }
  }

  /** The shortest way to the failure may not be a part of the way that was found first, but likely has the same faults. */
  async #searchAfresh(omitted: ReadonlySet<number>, tries: number): Promise<void> {
    const { seed, faults } = this.#options
    const { choices } = this.#best.plan
    const only = [...new Set(choices.flatMap((choice) => ('delay' in choice ? 'delay' : (choice.fault ?? []))))]
    for (let left = tries, turns = choices.length; left > 0 && !this.#isSpent; left--) {
      const run = await this.#attempt(explore(mix(seed, this.#runs), { faults, turns, only }, omitted))
      if (this.#offer(run, false)) return
      turns = Math.min(turns, run.plan.choices.length)
    }
  }
}
