import { Lanes } from '../../runtime/lanes.js'
import type { Runtime } from '../../runtime/runtime.js'
import { retryingConflicts } from '../../runtime/transaction.js'
import { calls } from '../../stores/saga-tables.js'
import { lanes } from '../../stores/tables.js'
import type { Loop } from '../../support/environment.js'
import { groupBy } from '../../support/group-by.js'

const POLL_MS = 5000
const BATCH_SIZE = 500

/**
 * Takes cancelled commands out of the participants' retrying and parked events, which frees those behind them. The
 * compensation's own transaction cannot: it is part of a batch that may have those lanes open.
 */
export function dropCancelled<Tx>(runtime: Runtime<Tx>, participants: readonly string[]): Loop {
  const { name: service, store, environment } = runtime
  const step = async (): Promise<number | undefined> => {
    const where = { service, cancelled_event: { not: null } }
    const cancelled = await store.rows().find(calls, { where, limit: BATCH_SIZE })
    if (cancelled.length === 0) return undefined
    await retryingConflicts(runtime, environment, async (tx) => {
      const rows = store.rows(tx)
      const id = { in: cancelled.map(({ cancelled_event }) => cancelled_event ?? '') }
      const found = await rows.find(lanes, { where: { id, owner: { in: participants } }, lock: 'wait' })
      for (const [owner, group] of groupBy(found, (lane) => lane.owner)) {
        await new Lanes(rows, owner, environment.now()).advance(group.map((lane) => ({ lane, count: 1 })))
      }
      const call = { in: cancelled.map((row) => row.call) }
      await rows.update(calls, { service, call }, { set: { cancelled_event: null } })
    })
    return 0
  }
  return runtime.monitor.loop({ name: 'cancelled commands', pollMs: POLL_MS, step })
}
