import { EventsealError, hasCode } from '../contract/errors.js'
import type { Runtime } from '../runtime/runtime.js'
import { backoffMs, conflictBackoffMs } from '../support/backoff.js'

/** Something to be applied. Once `failure` is set, it is to be held instead. */
export interface Job {
  failure?: { readonly error: unknown }
}

/** One try at a batch, in one transaction. */
export interface Attempt<J extends Job> {
  /** The jobs whose handlers have been called. */
  readonly started: J[]
  /** True from when a handler is called until it has returned. */
  inHandler: boolean
}

/** A transaction takes on no further job after this long, so that slow handlers do not hold its locks. */
export const TRANSACTION_BUDGET_MS = 250
const CONFLICTS_BEFORE_ALARM = 20
/** While nothing succeeds there is no work to lose, so this many failures may share the transaction that holds them. */
const FAILURES_PER_BATCH = 16

/**
 * Locks the rows of a batch that no other transaction has. It waits for those of failed jobs: only this process knows
 * of a failure, so passing over its row would run the job again at once, with the attempt not counted.
 */
export async function lockFor<J extends Job, Locked>(
  batch: readonly J[],
  lock: (jobs: readonly J[], mode: 'wait' | 'skip') => Promise<Locked>,
): Promise<Locked> {
  const failed = batch.filter(({ failure }) => failure)
  if (failed.length === batch.length) return lock(batch, 'wait')
  if (failed.length > 0) await lock(failed, 'wait')
  return lock(batch, 'skip')
}

/**
 * Works through jobs in order, in batches that share a transaction. A failure rolls its batch back; the culprit is
 * found and marked, and the others run again at no cost to their attempts.
 *
 * `apply` gives how many jobs of the batch it dealt with. This rejects only when `signal` aborts.
 */
export async function inBatches<J extends Job>(
  { environment, monitor }: Pick<Runtime<unknown>, 'environment' | 'monitor'>,
  jobs: readonly J[],
  { part, batchSize, signal }: { part: string; batchSize: number; signal: AbortSignal },
  apply: (batch: readonly J[], attempt: Attempt<J>) => Promise<number>,
): Promise<void> {
  let size = batchSize
  let setbacks = 0
  try {
    for (let done = 0; done < jobs.length; ) {
      if (signal.aborted) throw new EventsealError('STOPPED', `${part} stopped before the end of its batch`)
      const batch = jobs.slice(done, done + size)
      const attempt: Attempt<J> = { started: [], inHandler: false }
      try {
        done += await monitor.watch(part, () => apply(batch, attempt))
        size = Math.min(batchSize, size * 2)
        setbacks = 0
        monitor.report(part)
      } catch (error) {
        const last = attempt.started.at(-1)
        if (hasCode(error, 'TRANSACTION_CONFLICT')) {
          size = Math.ceil(batch.length / 2)
          if (++setbacks > CONFLICTS_BEFORE_ALARM) monitor.report(part, error)
          await environment.sleep(conflictBackoffMs(setbacks), signal)
        } else if (!last || hasCode(error, 'STORE_UNAVAILABLE')) {
          monitor.report(part, error)
          await environment.sleep(backoffMs(++setbacks), signal)
        } else if (attempt.started.length === 1 || (attempt.inHandler && !hasCode(error, 'TRANSACTION_ABORTED'))) {
          last.failure = { error }
          const spare = attempt.started.length === 1 ? Math.min(batch.length, FAILURES_PER_BATCH) : 0
          size = Math.max(batch.indexOf(last) + 1, spare)
        } else {
          // The commit failed, or an earlier handler had spoilt the transaction: any of them may be to blame.
          size = Math.ceil(batch.length / 2)
        }
      }
    }
  } finally {
    monitor.report(part)
  }
}
