/** A rejection that knows whether anyone has asked for it. `await` calls `then` on any subclass of Promise. */
class Rejection extends Promise<never> {
  static override readonly [Symbol.species] = Promise
  isNoticed = false

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A = never, B = never>(
    onFulfilled?: ((value: never) => A | PromiseLike<A>) | null,
    onRejected?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.isNoticed = true
    return super.then(onFulfilled, onRejected)
  }
}

/** Keeps a transaction from committing without a write, such as a `publish`, that was not awaited. */
export class ForgottenAwaits {
  readonly #unfinished = new Set<Promise<unknown>>()
  readonly #refusals: { rejection: Rejection; error: unknown }[] = []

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
    const rejection = new Rejection((_, reject) => reject(error))
    // The transaction reports it, so Node need not end the process for it.
    rejection.catch(() => {})
    rejection.isNoticed = false
    this.#refusals.push({ rejection, error })
    return rejection
  }

  /** For when the callback has returned: waits for what it left running, and throws what it did not hear of. */
  async settle(): Promise<void> {
    if (this.#unfinished.size > 0) await Promise.all(this.#unfinished)
    const unnoticed = this.#refusals.find(({ rejection }) => !rejection.isNoticed)
    if (unnoticed) throw unnoticed.error
  }
}
