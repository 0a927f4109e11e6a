import { EventsealError } from '../contract/errors.js'
import type { Runtime } from '../runtime/runtime.js'
import { backoffMs } from '../support/backoff.js'
import type { Outcome } from './definition/steps.js'
import { Instance, notFound } from './engine/instance.js'

export interface WaitOptions {
  /** Default 30,000. The saga goes on when the wait ends. */
  readonly timeoutMs?: number
  readonly signal?: AbortSignal
}

const FIRST_LOOK_MS = 50
const MAX_LOOK_MS = 1000

/** Those who wait for sagas to end. They hear at once of an ending in this process, and look for one in another. */
export class Outcomes<Tx> {
  readonly #runtime: Runtime<Tx>
  readonly #waiting = new Map<string, Set<(instance: Instance) => void>>()

  constructor(runtime: Runtime<Tx>) {
    this.#runtime = runtime
  }

  announce(instance: Instance): void {
    for (const hear of this.#waiting.get(instance.row.id) ?? []) hear(instance)
  }

  async wait(id: string, { timeoutMs = 30_000, signal }: WaitOptions = {}): Promise<Outcome> {
    const { store, environment } = this.#runtime
    const giveUpAt = environment.now() + timeoutMs
    const over = new AbortController()
    const interrupt = (): void => over.abort(null)
    let ended: Instance | undefined
    const hear = (instance: Instance): void => {
      ended = instance
      interrupt()
    }
    const listeners = this.#waiting.get(id) ?? new Set()
    this.#waiting.set(id, listeners.add(hear))
    signal?.addEventListener('abort', interrupt)
    try {
      for (let looks = 1; ; looks++) {
        signal?.throwIfAborted()
        const instance = ended ?? (await Instance.load(store.rows(), environment, id))
        if (!instance) throw notFound(id)
        if (instance.hasEnded) return outcomeOf(instance)
        const leftMs = giveUpAt - environment.now()
        if (leftMs <= 0 && !ended) {
          throw new EventsealError(
            'SAGA_UNFINISHED',
            `The saga ${id} is still ${instance.row.state} after ${timeoutMs} ms`,
          )
        }
        await environment.sleep(Math.min(leftMs, backoffMs(looks, FIRST_LOOK_MS, MAX_LOOK_MS)), over.signal)
      }
    } finally {
      signal?.removeEventListener('abort', interrupt)
      listeners.delete(hear)
      if (listeners.size === 0) this.#waiting.delete(id)
    }
  }
}

function outcomeOf(instance: Instance): Outcome {
  const { id, state, progress } = instance.row
  if (progress !== null) return instance.outcome
  throw new EventsealError('SAGA_CLEANED_UP', `The saga ${id} ended as ${state}, and its results have been cleaned up`)
}
