import { EventsealError } from '../../contract/errors.js'
import { formatDuration } from '../../support/duration.js'
import { bulleted } from '../wording.js'
import { VirtualClock } from './clock.js'
import type { Strategy, Turn } from './strategy.js'
import { type Fault, type Process, type Task, Tasks } from './tasks.js'

export interface SchedulerOptions {
  readonly strategy: Strategy
  readonly maxSteps: number
  readonly stuckAfterMs: number
  /** How far the clock moves with each turn. */
  readonly tickMs: number
  /** Starts the checks of the state, if it has changed, and says whether it did. */
  check(): boolean
  /** Starts the polls that could find work that nobody announced, and says whether there were any. */
  poll(): boolean
  /** Called before all turns are held up for this long. */
  onDelay(ms: number, waiting: readonly Turn[]): void
  /** Called when the services can go no further. Nothing runs after it. */
  onHalt(error: Error): void
}

/** Something that the test waits for. */
interface Pause {
  readonly until: number | undefined
  end(): void
}

/** Work that needs no turn comes with each turn, so it gets this many times the bound. */
const CHORES_PER_STEP = 20

/** Resolves once no promise callback is left to run. */
export const flush = (): Promise<void> => new Promise((resolve) => process.nextTick(resolve))

/**
 * Runs one task at a time, each until it ends or waits, so that the order of all work follows from the strategy alone.
 * It runs only while the test waits for it, which keeps the test's own real I/O from changing that order.
 */
export class Scheduler {
  readonly clock = new VirtualClock()
  readonly tasks = new Tasks()
  /** The turns taken and timers waited for. */
  steps = 0
  readonly #options: SchedulerOptions
  #chores: { readonly process?: Process; run(): void }[] = []
  #turns: Turn[] = []
  readonly #answers: (() => void)[] = []
  readonly #pauses = new Set<Pause>()
  #calls = 0
  #choresInARow = 0
  #delay: 'first' | 'last' | undefined
  #callerWatch: NodeJS.Timeout | undefined
  #isRunning = false
  #isHalted = false

  constructor(options: SchedulerOptions) {
    this.#options = options
  }

  /** Halts if the test goes on waiting for something else, which nothing would run for. Gives the way to stop watching. */
  watchCaller(): () => void {
    const problem = 'The services run only while the scenario awaits the kit, so await kit.settle() first'
    this.#callerWatch = setTimeout(() => {
      if (!this.#isRunning) this.halt(this.#stuck(problem, ['the scenario']))
    }, this.#options.stuckAfterMs)
    return () => clearTimeout(this.#callerWatch)
  }

  /** Queues work whose order does not matter. It runs before the next turn. */
  soon(process: Process | undefined, run: () => void): void {
    if (process?.isAlive !== false) this.#chores.push({ process, run })
  }

  offer(turn: Turn): void {
    this.#turns.push(turn)
  }

  /** Suspends the calling task until the strategy picks it, and gives the fault that is to strike. */
  turn(task: Task, id: number, faults: readonly Fault[]): Promise<Fault | undefined> {
    return this.tasks.wait((take) =>
      this.offer({ id, kind: task.kind, label: task.label, faults, process: task.process, take }),
    )
  }

  /** Runs the services until the returned function is called. Its argument then runs, with all else at rest. */
  call(): (answer: () => void) => void {
    this.#calls++
    this.tasks.interrupt()
    if (!this.#isRunning) this.tasks.apart(() => void this.#run())
    return (answer) => this.#answers.push(answer)
  }

  /** Calls `end` when the clock is at `until` and nothing is ready, or without it when nothing is left to do. */
  pause(until: number | undefined, end: () => void): void {
    this.#pauses.add({ until, end })
  }

  /** Drops all that a process was doing or waiting for. */
  kill(process: Process): void {
    process.isAlive = false
    this.#chores = this.#chores.filter((chore) => chore.process !== process)
    this.#turns = this.#turns.filter((turn) => turn.process !== process)
    this.clock.forget(process)
    this.tasks.abandon(process)
  }

  /** Stops for good, and reports `error` if that is why. */
  halt(error?: Error): void {
    if (this.#isHalted) return
    this.#isHalted = true
    this.tasks.abandon()
    if (error) this.#options.onHalt(error)
  }

  async #run(): Promise<void> {
    this.#isRunning = true
    while (!this.#isHalted) {
      await flush()
      if (this.#isHalted || this.#calls === 0) break
      if (!this.tasks.isBusy && this.#next()) continue
      if (await this.tasks.changed(this.#options.stuckAfterMs)) continue
      const stuck = (this.tasks.isBusy ? this.tasks.busy : this.tasks.blocked).map(({ label }) => label)
      this.halt(this.#stuck('Look for a promise that never settles', stuck))
    }
    if (!this.#isHalted) this.#callerWatch?.refresh()
    this.#isRunning = false
  }

  /** Starts the next piece of work, and says whether there was any. */
  #next(): boolean {
    const { maxSteps, check, poll } = this.#options
    if (this.#choresInARow > maxSteps * CHORES_PER_STEP) return this.#giveUp()
    const chore = this.#chores.shift()
    if (chore) {
      this.#choresInARow++
      chore.run()
      return true
    }
    this.#choresInARow = 0
    if (check()) return true
    const answer = this.#answers.shift()
    if (answer) {
      this.#calls--
      answer()
      return true
    }
    if (this.#turns.length > 0 && !this.#delay) return this.#move()
    // The clock may move only once every loop has said when it is next due.
    return poll() || (this.#delay ? this.#holdUp() : this.#passTime())
  }

  #move(): true {
    if (this.steps >= this.#options.maxSteps) return this.#giveUp()
    const move = this.#options.strategy.choose(this.#turns)
    if ('delay' in move) {
      this.#delay = move.delay
      return true
    }
    this.steps++
    this.#turns.splice(this.#turns.indexOf(move.turn), 1)
    this.clock.moveTo(this.clock.now + this.#options.tickMs, false)
    move.turn.take(move.fault)
    return true
  }

  #holdUp(): true {
    const timer = this.clock.awaited.at(this.#delay === 'first' ? 0 : -1)
    this.#delay = undefined
    if (!timer) return true
    this.#options.onDelay(timer.dueAt - this.clock.now, this.#turns)
    this.clock.moveTo(timer.dueAt)
    return true
  }

  #passTime(): boolean {
    if (this.steps >= this.#options.maxSteps) return this.#giveUp()
    const [timer] = this.clock.awaited
    const isIdle = !timer && this.tasks.blocked.length === 0
    const pauses = [...this.#pauses]
    const over = pauses.find(({ until }) => (until === undefined ? isIdle : until <= this.clock.now))
    if (over) {
      this.steps++
      this.#pauses.delete(over)
      over.end()
      return true
    }
    const next = Math.min(timer?.dueAt ?? Infinity, ...pauses.map(({ until }) => until ?? Infinity))
    if (next === Infinity) return false
    this.steps++
    this.clock.moveTo(next)
    return true
  }

  #giveUp(): true {
    const running = [
      ...new Set(this.#chores.flatMap(({ process }) => (process ? `${process.service}: background work` : []))),
      ...this.#turns.map(({ label }) => label),
      ...this.tasks.blocked.map(({ label }) => label),
      ...this.clock.awaited.map(({ label, dueAt }) => `${label}, due in ${formatDuration(dueAt - this.clock.now)}`),
    ]
    const after = `${this.#options.maxSteps} steps (maxSteps) and ${formatDuration(this.clock.elapsedMs)} on the clock`
    this.halt(notSettled('NEVER_SETTLED', `The services had not settled after ${after}`, running))
    return true
  }

  #stuck(advice: string, running: readonly string[]): Error {
    const time = formatDuration(this.#options.stuckAfterMs)
    return notSettled('STUCK', `Nothing moved for ${time} of real time (stuckAfterMs). ${advice}`, running)
  }
}

function notSettled(code: string, problem: string, running: readonly string[]): Error {
  return new EventsealError(
    code,
    `${problem}. Still running:${bulleted(running.length > 0 ? running : ['the test itself'])}`,
  )
}
