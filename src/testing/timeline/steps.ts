import type { Delivery } from '../../brokers/broker.js'
import { messageOf } from '../../contract/errors.js'
import { REPLY_CONSUMER } from '../../saga/orchestrator.js'
import { isDelivery } from '../world/broker.js'
import { describeEvent, describeMessage, type Entry, type WorkEntry } from '../world/journal.js'
import type { Task } from '../world/tasks.js'

/** One happening: a request, a delivery with its transaction, a saga's own transaction, or a fault. */
export interface Step {
  /** On the virtual clock, since the start. */
  readonly atMs: number
  /** The service or consumer that it happens to. None for a delay. */
  readonly subject: string | undefined
  readonly text: string
  /** What the step went on to do. */
  readonly effects: readonly string[]
  /** The service whose event was delivered. */
  readonly sender?: string
  readonly isFault: boolean
}

type Heading = Pick<Step, 'text'> & Partial<Step>

function effectsOf({ activities, notes, published, failure }: WorkEntry): string[] {
  const effects = [
    ...activities.flatMap((each) => ('saga' in each ? `${each.saga} ${each.key}: ${each.happening}` : [])),
    ...notes,
  ]
  if (!failure) return [...effects, ...published.map(({ type, key }) => `publishes ${describeEvent(type, key)}`)]
  return 'error' in failure ? [...effects, `rolls back: ${messageOf(failure.error).split('\n')[0]}`] : effects
}

function senderOf({ headers }: Delivery): string {
  return String(headers.ce_source ?? 'outside')
}

function hasCalls({ activities }: WorkEntry): boolean {
  return activities.some((each) => 'consumer' in each)
}

/** True if `next` only carries on what `last` began, so that a person would count the two as one. */
function carriesOn(last: WorkEntry, next: WorkEntry): boolean {
  if (next.kind !== 'transaction') return false
  // A saga's step that throws is rolled back, and the next transaction only records that.
  if (last.failure)
    return last.task === next.task && next.task.kind === 'loop' && !next.failure && !hasCalls(last) && !hasCalls(next)
  if (last.kind !== 'transaction') return last.task === next.task
  // Storing a reply runs none of the user's code. The saga acts on it in the next transaction.
  const isReply = last.activities.some((each) => 'consumer' in each && each.consumer.endsWith(`/${REPLY_CONSUMER}`))
  return isReply && next.service === last.service && next.activities.some((each) => 'saga' in each)
}

/**
 * Tells the journal as a person would. It leaves out only the runtime's own bookkeeping, such as marking events as sent
 * or setting a failed one aside. No step has more than one transaction of the user's code.
 */
export function stepsOf(entries: readonly Entry[]): Step[] {
  const teller = new Teller()
  for (const entry of entries) teller.tell(entry)
  return teller.steps
}

class Teller {
  readonly steps: Step[] = []
  readonly #tasks = new Set<Task>()
  readonly #received = new Set<string>()
  /** The number of the step that published each event. */
  readonly #origins = new Map<unknown, number>()
  /** The entry that the last step tells of, while it tells of one only. */
  #last: WorkEntry | undefined

  tell(entry: Entry): void {
    const { atMs } = entry
    if (entry.kind === 'fault') {
      this.steps.push({ atMs, subject: entry.subject, text: entry.text, effects: [], isFault: true })
      this.#last = undefined
      return
    }
    const { task, service, published, failure } = entry
    const effects = effectsOf(entry)
    const heading = this.#headingOf(entry, effects)
    if (this.#last && carriesOn(this.#last, entry)) {
      const step = this.steps.pop() as Step
      this.steps.push({ ...step, effects: [...step.effects, ...effects] })
      this.#last = undefined
    } else if (heading) {
      this.steps.push({ atMs, subject: service, effects, isFault: false, ...heading })
      this.#last = entry
    }
    this.#tasks.add(task)
    for (const { id } of published) this.#origins.set(id, this.steps.length)
    if (isDelivery(task) && !failure)
      for (const { headers } of task.deliveries) this.#received.add(`${task.consumer} ${headers.ce_id}`)
  }

  /** None for bookkeeping. */
  #headingOf({ kind, task, service, activities }: WorkEntry, effects: string[]): Heading | undefined {
    if (task.kind === 'unscheduled') return undefined
    const calls = activities.filter((each) => 'consumer' in each)
    if (calls[0]) {
      const text = `handles ${calls.map(({ delivery, attempt }) => this.#describe(delivery, attempt)).join(', ')}`
      return { text, subject: calls[0].consumer, sender: senderOf(calls[0].delivery) }
    }
    if (isDelivery(task)) {
      if (this.#tasks.has(task)) return undefined
      const first = task.deliveries[0] as Delivery
      const outcome = this.#received.has(`${task.consumer} ${first.headers.ce_id}`)
        ? 'again, and skips it'
        : 'and holds it back'
      const text = `gets ${task.deliveries.map((delivery) => this.#describe(delivery, 1)).join(', ')} ${outcome}`
      return { text, subject: task.consumer, sender: senderOf(first) }
    }
    if (effects.length === 0 && (task.kind === 'loop' || kind === 'poll')) return undefined
    if (task.kind === 'loop') return { text: 'moves a saga on', sender: service }
    const name = task.label.replace(`${service}: `, '')
    return { text: this.#tasks.has(task) ? `${name} goes on` : name }
  }

  #describe(delivery: Delivery, attempt: number): string {
    const origin = this.#origins.get(delivery.headers.ce_id)
    return `${describeMessage(delivery)}${origin ? ` from step ${origin}` : ''}${attempt > 1 ? `, attempt ${attempt}` : ''}`
  }
}
