import { createLimiter, type Limiter } from '../../support/limiter.js'

const LONGEST_TURN_MS = 1000

/**
 * Has partitions with a backlog take turns, since a decoded batch takes several times its size in memory. A turn also
 * ends by itself, so a slow batch does not hold up the others for long.
 */
export class Turns {
  readonly #limit: Limiter

  constructor(atOnce: number) {
    this.#limit = createLimiter(atOnce)
  }

  /** Waits for a turn, and gives the function that ends it. */
  take(): Promise<() => void> {
    return new Promise((grant) => {
      void this.#limit(async () => {
        let timer: NodeJS.Timeout | undefined
        await new Promise<void>((end) => {
          timer = setTimeout(end, LONGEST_TURN_MS).unref()
          grant(end)
        })
        clearTimeout(timer)
      })
    })
  }
}
