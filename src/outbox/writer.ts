import type { AnyEventType } from '../contract/event-type.js'
import type { Runtime } from '../runtime/runtime.js'
import type { NewEvent } from '../stores/store.js'
import { ForgottenAwaits } from './forgotten-awaits.js'
import { type AnyPublishOptions, newEvent } from './new-event.js'
import type { Relay } from './relay.js'

export interface AnyOutgoing extends AnyPublishOptions {
  readonly type: AnyEventType
  readonly data: unknown
}

interface OwnTransaction {
  published?: boolean
  awaits?: ForgottenAwaits
  afterCommit?: Set<() => void>
}

/** Writes events to the outbox, and wakes a relay once they can be seen. */
export class OutboxWriter<Tx> {
  /** This process's relay, while the service runs. */
  relay: Relay<Tx> | undefined
  readonly #runtime: Runtime<Tx>
  /** The open transactions that the runtime began. */
  readonly #own = new Map<Tx, OwnTransaction>()

  constructor(runtime: Runtime<Tx>) {
    this.#runtime = runtime
  }

  async transaction<Result>(work: (tx: Tx) => Result | Promise<Result>): Promise<Result> {
    const state: OwnTransaction = {}
    const result = await this.#runtime.store.transaction(async (tx) => {
      this.#own.set(tx, state)
      try {
        const outcome = await work(tx)
        if (state.awaits) await state.awaits.settle()
        return outcome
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
    return this.#write(tx, outgoing, (events) => events.map(({ id }) => id))
  }

  publishOne(tx: Tx, outgoing: AnyOutgoing): Promise<string> {
    return this.#write(tx, [outgoing], ([event]) => (event as NewEvent).id)
  }

  /**
   * Starts a write on `tx` for the user, who may forget to await it. What `write` throws becomes a rejection, except
   * in a synchronous transaction, which only a throw rolls back.
   */
  guard<Result>(tx: Tx, write: () => Promise<Result>): Promise<Result> {
    const own = this.#own.get(tx)
    if (own) own.awaits ??= new ForgottenAwaits()
    try {
      return own?.awaits ? own.awaits.follow(write()) : write()
    } catch (error) {
      if (this.#runtime.store.isSynchronous?.(tx)) throw error
      return own?.awaits?.refuse(error) ?? Promise.reject(error)
    }
  }

  #write<Ids>(tx: Tx, outgoing: readonly AnyOutgoing[], idsOf: (events: NewEvent[]) => Ids): Promise<Ids> {
    return this.guard(tx, () => {
      const events = outgoing.map((each) => newEvent(this.#runtime, each.type, each.data, each))
      const own = this.#own.get(tx)
      if (own) own.published = true
      return this.#runtime.store.append(tx, events).then(() => {
        // Nothing tells us when the user's own transaction commits.
        if (!own) this.#announce('expect')
        return idsOf(events)
      })
    })
  }

  #announce(how: 'wake' | 'expect'): void {
    this.relay?.[how]()
    if (!this.relay?.isWorking) this.#runtime.store.notify?.(this.#runtime.name)
  }
}
