/** A promise that knows whether anything has waited for it. `await` calls `then` on any subclass of Promise. */
export class Watched<Result> extends Promise<Result> {
  static override readonly [Symbol.species] = Promise
  isAwaited = false

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<Fulfilled = Result, Rejected = never>(
    onFulfilled?: ((value: Result) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((reason: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    this.isAwaited = true
    return super.then(onFulfilled, onRejected)
  }

  /** Hears of a rejection, so that Node takes it as handled, without counting as a wait. */
  overhear(onRejected: (reason: unknown) => unknown): void {
    void super.then(undefined, onRejected)
  }
}
