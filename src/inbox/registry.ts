import type { AnyEventType } from '../contract/event-type.js'
import { matchTopic } from '../contract/topic.js'
import type { Runtime } from '../runtime/runtime.js'
import { type HandlerRow, handlers } from '../stores/tables.js'
import type { Received } from './receive.js'

export const REGISTER_EVERY_MS = 3000
/** An instance that has not registered for this long has gone. */
export const ALIVE_MS = 10_000
/** How long events wait for an instance newer than this one to come back, before its deploy counts as rolled back. */
const NEWER_ALIVE_MS = 600_000

/** Tells the instances of a consumer which event types the others handle, so that a rolling deploy passes over none. */
export class Registry<Tx> {
  readonly #runtime: Runtime<Tx>
  readonly #consumer: string
  readonly #own: readonly Pick<HandlerRow, 'topic' | 'type'>[]
  readonly #startedAt: number
  #elsewhere: readonly HandlerRow[] = []

  constructor(runtime: Runtime<Tx>, consumer: string, types: readonly AnyEventType[]) {
    this.#runtime = runtime
    this.#consumer = consumer
    const own = types.flatMap(({ type, topics }) => topics.map((topic) => ({ topic, type })))
    this.#own = [...new Map(own.map((each) => [JSON.stringify(each), each])).values()]
    this.#startedAt = runtime.environment.now()
  }

  /** The types that only other instances handle, as of the last look. */
  get typesElsewhere(): string[] {
    return this.#elsewhere.map(({ type }) => type).filter((type) => !this.#own.some((own) => own.type === type))
  }

  /** Records this instance's handlers as alive. */
  async register(): Promise<void> {
    const now = this.#runtime.environment.now()
    const known = await this.look()
    const rows = this.#own.map((own) => {
      const old = known.find(({ topic, type }) => topic === own.topic && type === own.type)
      const registered_at = old && now - old.seen_at < NEWER_ALIVE_MS ? old.registered_at : now
      return { consumer: this.#consumer, ...own, registered_at, seen_at: now }
    })
    // A fixed order keeps two instances from deadlocking.
    rows.sort((a, b) => (`${a.topic} ${a.type}` < `${b.topic} ${b.type}` ? -1 : 1))
    await this.#runtime.store.rows().put(handlers, rows)
  }

  /** Reads what all instances have registered. */
  async look(): Promise<HandlerRow[]> {
    const now = this.#runtime.environment.now()
    const known = await this.#runtime.store.rows().find(handlers, { where: { consumer: this.#consumer } })
    this.#elsewhere = known.filter(
      (row) =>
        !this.#own.some(({ topic, type }) => topic === row.topic && type === row.type) &&
        now - row.seen_at < (row.registered_at >= this.#startedAt ? NEWER_ALIVE_MS : ALIVE_MS),
    )
    return known
  }

  isHandledElsewhere({ type, delivery }: Received): boolean {
    return this.#elsewhere.some((row) => row.type === type && matchTopic(row.topic, delivery.topic))
  }
}
