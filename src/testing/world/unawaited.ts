import { Watched } from '../../support/watched.js'

/** Keeps the errors of promises that nothing waits for, which would otherwise be unhandled rejections. */
export class Unawaited {
  readonly #failures: { promise: { isAwaited: boolean }; error: unknown }[] = []

  watch<Result>(answer: Promise<Result>): Promise<Result> {
    const promise = new Watched<Result>((resolve, reject) => answer.then(resolve, reject))
    promise.overhear((error) => this.#failures.push({ promise, error }))
    return promise
  }

  throwFirst(): void {
    for (const { promise, error } of this.#failures) if (!promise.isAwaited) throw error
  }
}
