import { AsyncLocalStorage, createHook } from 'node:async_hooks'

/**
 * What can go wrong with a turn. A `lost-ack` is the broker's answer to a send, or a consumer's stored offset, and a
 * `lost-commit` the database's answer to a commit. A `duplicate` delivers a key's events again from the first.
 * A `slow` wait lasts until its step times out.
 */
export type Fault = 'crash-before' | 'crash-after' | 'lost-ack' | 'lost-commit' | 'duplicate' | 'slow'

/** One life of a service, from a start to a crash. */
export interface Process {
  readonly service: string
  isAlive: boolean
  crash(): void
}

/** A piece of work that the kit has started, with all that it goes on to await. */
export interface Task {
  /** The same in every schedule in which the same cause leads to this work. */
  readonly id: number
  /** A `direct` task is the test's own call into a service. An `unscheduled` one never waits for a turn. */
  readonly kind: 'request' | 'delivery' | 'loop' | 'direct' | 'unscheduled'
  readonly label: string
  /** The process that it dies with. */
  readonly process?: Process
  /** What is to go wrong with its latest transaction. */
  fault?: Fault
  /** When the saga step that it is running times out. */
  deadline?: number
}

interface Context {
  readonly tasks: Tasks
  readonly task: Task
  waits: number
  transactions: number
  usesIo: boolean
  hasEnded: boolean
  /** It ended with a transaction or sleep that it had not awaited, which is still its own. */
  lingers: boolean
}

const contexts = new AsyncLocalStorage<Context | undefined>()

/**
 * A request that has neither ended nor reached the kit either does real I/O, which must finish before anything else
 * runs, or waits for other work in the process, such as the holder of a mutex, which must be let run. Only the first
 * makes asynchronous resources.
 */
const ioWatch = createHook({
  init(_id, type) {
    if (type === 'PROMISE' || type === 'Microtask') return
    const context = contexts.getStore()
    if (context?.task.kind === 'request' && context.transactions === 0) context.tasks.noteIo(context)
  },
})
let watchedRequests = 0

/** Knows which task the running code belongs to, and whether any task is still getting on by itself. */
export class Tasks {
  readonly #live = new Set<Context>()
  readonly #busy = new Set<Context>()
  #onChange: (() => void) | undefined

  /** The task of the calling code. None for the test's own code, and for what a task left behind. */
  get current(): Task | undefined {
    return this.#context?.task
  }

  /** True where the calling code can be made to wait: not inside a transaction, which holds its database. */
  get mayWait(): boolean {
    const context = this.#context
    return !context || (context.transactions === 0 && context.task.kind !== 'unscheduled')
  }

  get busy(): Task[] {
    return [...this.#busy].map(({ task }) => task)
  }

  get isBusy(): boolean {
    return this.#busy.size > 0
  }

  /** The requests that wait for something that the kit does not run. */
  get blocked(): Task[] {
    return [...this.#live].filter(({ waits }) => waits === 0).map(({ task }) => task)
  }

  get #context(): Context | undefined {
    const context = contexts.getStore()
    return context?.tasks === this && (!context.hasEnded || context.lingers) ? context : undefined
  }

  /** Starts a task. `work` never rejects. */
  start(task: Task, work: () => Promise<unknown>): void {
    const context = { tasks: this, task, waits: 0, transactions: 0, usesIo: false, hasEnded: false, lingers: false }
    if (task.kind === 'request' && watchedRequests++ === 0) ioWatch.enable()
    this.#live.add(context)
    this.#update(context)
    contexts.run(context, work).then(() => {
      context.lingers = context.waits + context.transactions > 0
      this.#end(context)
    })
  }

  /** Runs code as part of no task. */
  apart(work: () => void): void {
    contexts.run(undefined, work)
  }

  /** Suspends the calling task until the function given to `register` is called. */
  wait<Value>(register: (resume: (value: Value) => void) => void): Promise<Value> {
    const context = this.#context as Context
    context.waits++
    context.usesIo = false
    this.#update(context)
    return new Promise((resolve) =>
      register((value) => {
        context.waits--
        this.#update(context)
        resolve(value)
      }),
    )
  }

  /** Keeps the calling task busy until the returned function is called. */
  enterTransaction(): () => void {
    const context = this.#context as Context
    context.transactions++
    this.#update(context)
    return () => {
      context.transactions--
      this.#update(context)
    }
  }

  noteIo(context: Context): void {
    context.usesIo = true
    this.#update(context)
  }

  /** Gives up on the tasks of a process, or on all. */
  abandon(process?: Process): void {
    for (const context of this.#live) if (!process || context.task.process === process) this.#end(context)
  }

  /** Resolves with true when a task ends or waits, and with false after `ms` of real time. */
  changed(ms: number): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms, false)
      this.#onChange = () => {
        clearTimeout(timer)
        resolve(true)
      }
    })
  }

  /** Ends the wait in `changed`. */
  interrupt(): void {
    this.#onChange?.()
    this.#onChange = undefined
  }

  #end(context: Context): void {
    if (!this.#live.delete(context)) return
    if (context.task.kind === 'request' && --watchedRequests === 0) ioWatch.disable()
    context.hasEnded = true
    this.#update(context)
  }

  #update(context: Context): void {
    const { task, waits, transactions, usesIo, hasEnded } = context
    if (transactions > 0 || (!hasEnded && waits === 0 && (usesIo || task.kind !== 'request'))) {
      this.#busy.add(context)
      return
    }
    this.#busy.delete(context)
    this.interrupt()
  }
}
