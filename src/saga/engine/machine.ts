import { inspect } from 'node:util'
import { hasCode } from '../../contract/errors.js'
import { storable } from '../../runtime/lanes.js'
import { backoffMs } from '../../support/backoff.js'
import { Refusal } from '../definition/refusal.js'
import type { Failure, Local, Plan, Remote, Step } from '../definition/steps.js'
import type { Call, Instance } from './instance.js'

const DEFAULT_TIMEOUT_MS = 300_000
const DEFAULT_MAX_ATTEMPTS = 8
const FIRST_RETRY_MS = 250
const MAX_RETRY_MS = 60_000

/** The rules by which a saga moves from step to step. It changes the instance in memory, and does no work itself. */
export class Machine {
  readonly instance: Instance
  readonly plan: Plan
  /** True once this has flagged a saga that did not need attention before. */
  hasFlagged = false
  readonly #now: () => number

  constructor(instance: Instance, plan: Plan, now: () => number) {
    this.instance = instance
    this.plan = plan
    this.#now = now
  }

  /** Absent when only the ending is left. */
  get step(): Step | undefined {
    return this.plan.steps[this.instance.progress.index]
  }

  get isCompensating(): boolean {
    return this.instance.row.state === 'compensating'
  }

  /** What the step in hand has to do, in the direction that the saga is going. */
  get action(): Local | Remote | undefined {
    return this.isCompensating ? this.step?.compensation : this.step?.action
  }

  /** Names the work in hand, for the history and for idempotency keys. */
  get work(): string {
    if (!this.step) return 'the ending'
    return this.isCompensating ? `undo ${this.step.name}` : this.step.name
  }

  /** True for the work that a saga may give up on. */
  get mayGiveUp(): boolean {
    return !this.isCompensating && this.step?.kind === 'compensatable'
  }

  /** How long to wait for the reply to a command that is sent now. Each repeat waits longer. */
  get timeoutMs(): number {
    const timeoutMs = this.step?.timeoutMs ?? DEFAULT_TIMEOUT_MS
    if (this.mayGiveUp) return timeoutMs
    return backoffMs(this.instance.progress.attempts + 1, timeoutMs, Math.max(timeoutMs, DEFAULT_TIMEOUT_MS))
  }

  begin(): void {
    this.instance.row.state = 'running'
    this.#goTo(0)
  }

  /** Acts on the reply, the timeout or the request to cancel that has made the saga due, if one has. */
  catchUp(): void {
    const { call, cancelled } = this.instance.progress
    if (call?.answer) this.#answered(call, call.answer)
    else if (cancelled && !this.isCompensating) this.#giveUp('cancelled')
    else if (call && call.deadline <= this.#now()) this.#timedOut()
    // A newer build of the same steps may have dropped a local compensation.
    else if (this.step && !this.action) this.#goTo(this.instance.progress.index)
  }

  succeeded(result: unknown): void {
    const { progress } = this.instance
    const { name } = this.step as Step
    progress.call = undefined
    if (this.isCompensating) {
      this.instance.note(`${name} compensated`)
      this.#goTo(progress.index - 1)
      return
    }
    this.instance.note(`${name} done`)
    progress.results[name] = result
    progress.confirmed = progress.index + 1
    if (progress.cancelled) this.#compensate({ reason: 'cancelled', step: name }, progress.index)
    else this.#goTo(progress.index + 1)
  }

  /** The work in hand threw, and its writes were rolled back. */
  failed(error: unknown): void {
    const { progress } = this.instance
    if (error instanceof Refusal) this.#refused(error.refusal, error.data)
    else if (hasCode(error, 'STEP_TIMED_OUT') && this.mayGiveUp) this.#timedOut()
    else {
      this.#setBack('failed', typeof error === 'string' ? error : inspect(error))
      if (this.mayGiveUp && progress.attempts >= (this.step?.maxAttempts ?? DEFAULT_MAX_ATTEMPTS))
        this.#giveUp('failed')
      else this.#retryLater()
    }
  }

  /** True if the ending has work of its own to do. */
  get hasEndingWork(): boolean {
    return this.plan.onEnd !== undefined || this.plan.steps.some(({ onEnd }) => onEnd)
  }

  end(): void {
    const { row, outcome } = this.instance
    const ended = { definition: null, step: null, due_at: null, flagged_at: null, ended_at: this.#now() }
    Object.assign(row, ended, { state: outcome.state })
    this.instance.note(outcome.state)
  }

  #answered(call: Call, { name, data }: NonNullable<Call['answer']>): void {
    if (!call.refusals.includes(name)) {
      this.succeeded(data)
      return
    }
    // A further try is a new call: the participant would answer a repeat with the same refusal.
    this.instance.progress.call = undefined
    this.#refused(name, data)
  }

  #refused(refusal: string, data: unknown): void {
    const { step, instance } = this
    if (step && step.kind !== 'retriable' && !this.isCompensating) {
      instance.note(`${step.name} refused: ${refusal}`)
      this.#compensate({ reason: 'refused', step: step.name, refusal, data }, instance.progress.index - 1)
    } else {
      this.#setBack('refused', `Refused with ${refusal}, but it has to succeed`)
      this.#retryLater()
    }
  }

  #timedOut(): void {
    const { call } = this.instance.progress
    this.#setBack('timed out', call ? `No reply to ${call.command} has come` : 'The step ran past its timeout')
    if (this.mayGiveUp) this.#giveUp('timed-out')
  }

  #setBack(how: string, error: string): void {
    const { row, progress } = this.instance
    this.instance.note(`${this.work} ${how}`)
    progress.attempts++
    progress.error = storable(error)
    if (this.mayGiveUp || row.flagged_at !== null) return
    row.flagged_at = this.#now()
    this.hasFlagged = true
  }

  #retryLater(): void {
    this.instance.dueIn(backoffMs(this.instance.progress.attempts, FIRST_RETRY_MS, MAX_RETRY_MS))
  }

  /** Leaves the step in hand unfinished. It is compensated too if it may have happened. */
  #giveUp(reason: 'timed-out' | 'failed' | 'cancelled'): void {
    const { row, progress } = this.instance
    const { name, action, timeoutMs } = this.step as Step
    const { call, index, error } = progress
    // Only a local step that reaches outside its transaction has a use for a timeout, and a rollback cannot undo that.
    const reachesOut = typeof action === 'function' && timeoutMs !== undefined && row.state !== 'queued'
    this.#compensate({ reason, step: name }, call || reachesOut ? index : index - 1)
    progress.cause = error
    if (call && progress.index === index) progress.doubt = { call: call.id, event: call.event, type: call.type }
  }

  #compensate(failure: Failure, from: number): void {
    const { row, progress } = this.instance
    row.state = 'compensating'
    progress.failure = failure
    progress.call = undefined
    this.#goTo(from)
  }

  #goTo(index: number): void {
    const { row, progress } = this.instance
    progress.index = index
    while (this.step && !this.action) progress.index--
    progress.attempts = 0
    progress.error = undefined
    progress.doubt = undefined
    // A pivot may have taken effect from the moment that it is due.
    progress.cancellable = this.mayGiveUp
    row.step = this.step?.name ?? null
    row.flagged_at = null
    this.instance.dueIn(0)
  }
}
