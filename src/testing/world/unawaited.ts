/** A promise that knows whether anything has waited for it. */
class Watched<Result> extends Promise<Result> {
  static override readonly [Symbol.species] = Promise
  isAwaited = false

  // biome-ignore lint/suspicious/noThenProperty: it is a promise.
  override then<Fulfilled = Result, Rejected = never>(
    onFulfilled?: ((value: Result) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((reason: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    this.isAwaited = true
    return super.then(onFulfilled, onRejected)
  }
}

/** Keeps the errors of promises that nothing waits for, which would otherwise be unhandled rejections. */
export class Unawaited {
  readonly #failures: { promise: { isAwaited: boolean }; error: unknown }[] = []

  watch<Result>(answer: Promise<Result>): Promise<Result> {
    const promise = new Watched<Result>((resolve, reject) => answer.then(resolve, reject))
    promise.catch((error) => this.#failures.push({ promise, error }))
    promise.isAwaited = false
    return promise
  }

  throwFirst(): void {
    for (const { promise, error } of this.#failures) if (!promise.isAwaited) throw error
  }
}
