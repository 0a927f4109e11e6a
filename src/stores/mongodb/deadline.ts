/** The longest that one operation of the store's may take, so that a silent connection cannot hold up background work. */
export const OPERATION_MS = 20_000
/** The longest wait for a courtesy to the server, which cleans up by itself in the end. */
const COURTESY_MS = 2000

export class NoAnswerError extends Error {}

/** Stops waiting for `work` after `ms`. The driver's own `timeoutMS` has no effect in some of its versions. */
export function within<Result>(ms: number, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new NoAnswerError(`it did not answer within ${ms / 1000} s`)), ms).unref()
    work.finally(() => clearTimeout(timer)).then(resolve, reject)
  })
}

/** Gives `work` a moment, and does not mind how it ends. */
export async function briefly(work: Promise<unknown>): Promise<void> {
  await within(COURTESY_MS, work).catch(() => {})
}
