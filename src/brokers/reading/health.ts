import type { SubscribeOptions } from '../broker.js'

/** Folds the health of a subscription's parts into one, so that a part which works cannot hide one which does not. */
export class Health {
  #options: SubscribeOptions | undefined
  /** A part with no error has yet to be heard from. */
  readonly #failing = new Map<string, Error | undefined>()

  /** @param awaited The part that must pass before the subscription counts as working. */
  constructor(options: SubscribeOptions, awaited: string) {
    this.#options = options
    this.#failing.set(awaited, undefined)
  }

  fail(part: string, error: unknown): void {
    this.#failing.set(part, error as Error)
    this.#options?.onHealth(error as Error)
  }

  pass(part: string): void {
    if (this.#failing.delete(part) && this.#failing.size === 0) this.#options?.onHealth()
  }

  /** What fails while a subscription stops is not news. */
  mute(): void {
    this.#options = undefined
  }
}
