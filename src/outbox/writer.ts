import type { AnyEventType } from '../contract/event-type.js'
import type { Runtime } from '../runtime/runtime.js'
import { type AnyPublishOptions, newEvent } from './new-event.js'
import type { Relay } from './relay.js'

export interface AnyOutgoing extends AnyPublishOptions {
  readonly type: AnyEventType
  readonly data: unknown
}

/** Writes events to the outbox, and wakes a relay once they can be seen. */
export class OutboxWriter<Tx> {
  /** This process's relay, while the service runs. */
  relay: Relay<Tx> | undefined
  readonly #runtime: Runtime<Tx>
  /** The open transactions that the runtime began, and whether each has published. */
  readonly #own = new Map<Tx, { published: boolean; afterCommit?: Set<() => void> }>()

  constructor(runtime: Runtime<Tx>) {
    this.#runtime = runtime
  }

  async transaction<Result>(work: (tx: Tx) => Result | Promise<Result>): Promise<Result> {
    const state: { published: boolean; afterCommit?: Set<() => void> } = { published: false }
    const result = await this.#runtime.store.transaction(async (tx) => {
      this.#own.set(tx, state)
      try {
        return await work(tx)
      } finally {
        this.#own.delete(tx)
      }
    })
    if (state.published) this.#announce('wake')
    for (const callback of state.afterCommit ?? []) callback()
    return result
  }

  /** Calls back once if `tx` commits. False for the user's own transaction, of whose commit nothing tells us. */
  afterCommit(tx: Tx, callback: () => void): boolean {
    const own = this.#own.get(tx)
    if (own) own.afterCommit = (own.afterCommit ?? new Set()).add(callback)
    return own !== undefined
  }

  /** Checks all the events before it writes any, and gives their ids. */
  publish(tx: Tx, outgoing: readonly AnyOutgoing[]): Promise<string[]> {
    const { store } = this.#runtime
    try {
      const events = outgoing.map((each) => newEvent(this.#runtime, each.type, each.data, each))
      const own = this.#own.get(tx)
      if (own) own.published = true
      return store.append(tx, events).then(() => {
        // Nothing tells us when the user's own transaction commits.
        if (!own) this.#announce('expect')
        return events.map(({ id }) => id)
      })
    } catch (error) {
      if (store.isSynchronous?.(tx)) throw error
      return Promise.reject(error)
    }
  }

  #announce(how: 'wake' | 'expect'): void {
    this.relay?.[how]()
    if (!this.relay?.isWorking) this.#runtime.store.notify?.(this.#runtime.name)
  }
}
