import type { Delivery } from '../../brokers/broker.js'
import type { NewEvent } from '../../stores/store.js'
import type { Activity } from '../../support/environment.js'
import { mix } from '../chance.js'
import type { Scheduler } from './scheduler.js'
import type { Task } from './tasks.js'

/** A transaction, or a stretch of a request: from its start, from a sleep of its own, or from one of the runtime's. */
export interface WorkEntry {
  readonly kind: 'transaction' | 'start' | 'resume' | 'poll'
  readonly atMs: number
  readonly service: string
  readonly task: Task
  readonly activities: Activity[]
  readonly published: NewEvent[]
  readonly notes: string[]
  /** Why it did not commit. A crash has no error. */
  failure?: { readonly error?: unknown }
}

export interface FaultEntry {
  readonly kind: 'fault'
  readonly atMs: number
  /** A service or consumer. None for a delay, which strikes all. */
  readonly subject: string | undefined
  readonly text: string
}

export type Entry = WorkEntry | FaultEntry

type AnyMessage = Pick<Delivery, 'topic' | 'key' | 'headers'>

export function describeEvent(type: string, key: string | null): string {
  return key === null ? type : `${type} ${key}`
}

export function describeMessage({ topic, key, headers }: AnyMessage): string {
  return describeEvent(String(headers.ce_type ?? `a message on ${topic}`), key)
}

function isCutShort({ failure }: WorkEntry): boolean {
  return failure !== undefined && !('error' in failure)
}

/** What has happened, in order. */
export class Journal {
  readonly entries: Entry[] = []
  /** Grows with everything that could change what an invariant sees. */
  revision = 0
  readonly #scheduler: Scheduler
  readonly #changes = new Map<string | undefined, number>()
  readonly #causes = new Map<unknown, number>()
  /** What the open transaction has published since it last noted a saga's step. */
  readonly #unclaimed: NewEvent[] = []
  /** Where each task's doings are written. */
  readonly #open = new Map<Task, WorkEntry | undefined>()

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler
  }

  get #current(): WorkEntry | undefined {
    const task = this.#scheduler.tasks.current
    return task && this.#open.get(task)
  }

  /** Notes something that could give the polling loops of a service, or of all, new work. */
  touch(service?: string): void {
    this.#changes.set(service, (this.#changes.get(service) ?? 0) + 1)
  }

  changesOf(service: string): number {
    return (this.#changes.get(service) ?? 0) + (this.#changes.get(undefined) ?? 0)
  }

  /** Opens an entry for what the task does next. The returned function goes back to the one before. */
  begin(kind: WorkEntry['kind'], service: string, task: Task): [WorkEntry, () => void] {
    const atMs = this.#scheduler.clock.elapsedMs
    const entry: WorkEntry = { kind, atMs, service, task, activities: [], published: [], notes: [] }
    const outer = this.#open.get(task)
    this.entries.push(entry)
    this.#unclaimed.length = 0
    this.#open.set(task, entry)
    this.revision++
    if (task.kind !== 'loop' && kind !== 'poll') this.touch(service)
    return [entry, () => this.#open.set(task, outer?.kind === 'transaction' || task.kind === 'loop' ? outer : entry)]
  }

  /** True if the task got past its start in any way but into a transaction that a crash undid. */
  hasGoneOn(task: Task): boolean {
    return this.entries.some(
      (entry) => entry.kind !== 'fault' && entry.task === task && entry.kind !== 'start' && !isCutShort(entry),
    )
  }

  observe(activity: Activity): void {
    const entry = this.#current
    this.touch(entry?.service)
    entry?.activities.push(activity)
    if (!entry || !('saga' in activity)) return
    // Sagas share their tasks. What a step has published is that saga's doing, and it notes the step right after.
    const saga = `${entry.service} ${activity.saga} ${activity.key}`
    const cause = this.#causes.get(saga) ?? mix(entry.task.id, activity.saga)
    this.#causes.set(saga, cause)
    for (const { id, type } of this.#unclaimed.splice(0))
      this.#causes.set(id, mix(mix(cause, activity.happening), type))
  }

  note(text: string): void {
    this.#current?.notes.push(text)
  }

  publish(events: readonly NewEvent[]): void {
    const entry = this.#current
    this.touch(entry?.service)
    if (!entry) return
    for (const event of events) {
      this.#causes.set(event.id, mix(mix(entry.task.id, event.type), entry.published.length))
      entry.published.push(event)
      if (entry.task.kind === 'loop') this.#unclaimed.push(event)
    }
  }

  /** Names a message by what led to it, since its id and key may differ from one schedule to the next. */
  causeOf({ topic, headers }: AnyMessage): number {
    return this.#causes.get(headers.ce_id) ?? mix(0, topic)
  }

  fault(subject: string | undefined, text: string): void {
    this.revision++
    this.entries.push({ kind: 'fault', atMs: this.#scheduler.clock.elapsedMs, subject, text })
  }
}
