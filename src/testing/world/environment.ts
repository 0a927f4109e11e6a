import type { Environment, Loop, LoopOptions } from '../../support/environment.js'
import { mix } from '../chance.js'
import type { Timer } from './clock.js'
import { sleep } from './sleep.js'
import type { Process, Task } from './tasks.js'
import type { World } from './world.js'

/** A slower loop is a heartbeat or a chore. No work waits for it, so it runs only when the clock says so. */
const SLOWEST_EAGER_POLL_MS = 2000

/** The environment that one process of a service runs in. */
export function virtualEnvironment(world: World, process: Process): Environment {
  const { clock } = world.scheduler
  return {
    now: () => clock.now,
    newId: () => clock.newId(),
    sleep: (ms, signal) => sleep(world, ms, signal),
    loop: (options) => new VirtualLoop(world, process, options),
    observe: (activity) => world.journal.observe(activity),
  }
}

/** A loop that polls only when a poll could find something: after a change, or after the clock has moved. */
export class VirtualLoop implements Loop {
  readonly #world: World
  readonly #options: LoopOptions
  readonly #task: Task
  #state: 'resting' | 'queued' | 'running' | 'woken' = 'resting'
  #isStopped = false
  #timer: Timer | undefined
  #changesSeen = 0

  constructor(world: World, process: Process, options: LoopOptions) {
    this.#world = world
    this.#options = options
    // Workers that differ only by what follows a comma are alike, and any of them may get a piece of work.
    this.#task = { id: mix(0, options.name.split(',')[0] ?? ''), kind: 'loop', label: options.name, process }
    world.loops.add(this)
    this.wake()
  }

  /** Grows when its service's database may have changed, or a topic has appeared. */
  get #changes(): number {
    const { journal, log } = this.#world
    return journal.changesOf(this.#task.process?.service ?? '') + log.topicCount
  }

  /** Runs the step if anything has changed since it last ran, and says whether it will. */
  poll(): boolean {
    if (this.#isStopped || !this.#task.process?.isAlive) this.#world.loops.delete(this)
    else if (this.#options.pollMs > SLOWEST_EAGER_POLL_MS) return false
    else if (this.#state === 'resting' && this.#changesSeen !== this.#changes) this.wake()
    return this.#state === 'queued' && this.#world.loops.has(this)
  }

  wake(): void {
    if (this.#state === 'running') this.#state = 'woken'
    if (this.#state !== 'resting' || this.#isStopped) return
    const { scheduler } = this.#world
    this.#state = 'queued'
    if (this.#timer) scheduler.clock.cancel(this.#timer)
    scheduler.soon(this.#task.process, () => scheduler.tasks.start(this.#task, () => this.#step()))
  }

  async stop(): Promise<void> {
    this.#isStopped = true
    if (this.#timer) this.#world.scheduler.clock.cancel(this.#timer)
    while (this.#state !== 'resting') await sleep(this.#world, 1)
  }

  async #step(): Promise<void> {
    const { scheduler } = this.#world
    const { label, process } = this.#task
    this.#state = 'running'
    this.#changesSeen = this.#changes
    const dueInMs = this.#isStopped ? undefined : await this.#options.step()
    const isDue = this.#state !== 'running' || (dueInMs !== undefined && dueInMs <= 0)
    this.#state = 'resting'
    if (isDue || this.#isStopped) return this.wake()
    const dueAt = scheduler.clock.now + (dueInMs ?? this.#options.pollMs)
    this.#timer = { dueAt, label: dueInMs === undefined ? undefined : label, process, fire: () => this.wake() }
    scheduler.clock.set(this.#timer)
  }
}
