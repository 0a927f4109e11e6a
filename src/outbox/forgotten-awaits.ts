import { Watched } from '../support/watched.js'

/** Keeps a transaction from committing without a write, such as a `publish`, that was not awaited. */
export class ForgottenAwaits {
  readonly #unfinished = new Set<Promise<unknown>>()
  readonly #refusals: { rejection: Watched<never>; error: unknown }[] = []

  /** A write that the commit must wait for. */
  follow<Result>(write: Promise<Result>): Promise<Result> {
    const followed: Promise<Result> = write.then(
      (result) => {
        this.#unfinished.delete(followed)
        return result
      },
      (error) => {
        this.#unfinished.delete(followed)
        throw error
      },
    )
    this.#unfinished.add(followed)
    return followed
  }

  /** Rejects with `error`, which fails the transaction unless the caller takes it up. */
  refuse(error: unknown): Promise<never> {
    const rejection = new Watched<never>((_, reject) => reject(error))
    // The transaction reports it, so Node need not end the process for it.
    rejection.overhear(() => {})
    this.#refusals.push({ rejection, error })
    return rejection
  }

  /** For when the callback has returned: waits for what it left running, and throws what it did not hear of. */
  async settle(): Promise<void> {
    if (this.#unfinished.size > 0) await Promise.all(this.#unfinished)
    const unnoticed = this.#refusals.find(({ rejection }) => !rejection.isAwaited)
    if (unnoticed) throw unnoticed.error
  }
}
