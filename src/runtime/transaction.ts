import { hasCode } from '../contract/errors.js'
import type { Store } from '../stores/store.js'
import { conflictBackoffMs } from '../support/backoff.js'
import type { Environment } from '../support/environment.js'

const RETRY_FOR_MS = 30_000

/** Runs a transaction, and runs it again while it loses a deadlock or write conflict. */
export async function retryingConflicts<Tx, Result>(
  store: Pick<Store<Tx>, 'transaction'>,
  environment: Environment,
  work: (tx: Tx) => Promise<Result>,
): Promise<Result> {
  const giveUpAt = environment.now() + RETRY_FOR_MS
  for (let conflicts = 1; ; conflicts++) {
    try {
      return await store.transaction(work)
    } catch (error) {
      if (!hasCode(error, 'TRANSACTION_CONFLICT') || environment.now() > giveUpAt) throw error
    }
    await environment.sleep(conflictBackoffMs(conflicts))
  }
}
