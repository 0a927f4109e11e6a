import { EventsealError } from '../../contract/errors.js'
import type { Store } from '../../stores/store.js'
import type { Fault, Process, Task } from './tasks.js'
import { never, type World } from './world.js'

const CRASHES: readonly Fault[] = ['crash-before', 'crash-after']
const FAULTS: Partial<Record<Task['kind'], readonly Fault[]>> = {
  request: CRASHES,
  delivery: [...CRASHES, 'lost-commit', 'lost-ack', 'duplicate'],
  loop: [...CRASHES, 'lost-commit', 'slow'],
}
const CRASH = Symbol('crash')

/** One process's view of a store: each transaction waits for its turn, and can be where the process dies. */
export function scheduledStore<Tx>(world: World, process: Process, store: Store<Tx>): Store<Tx> {
  const { scheduler, journal } = world
  const { service } = process

  const faultsOf = (task: Task): readonly Fault[] => (task.process === process && FAULTS[task.kind]) || []

  async function transaction<Result>(work: (tx: Tx) => Promise<Result>): Promise<Result> {
    const task = scheduler.tasks.current
    if (!task) return world.direct(`${service}: a transaction of the test`, () => transaction(work))
    const isOutermost = scheduler.tasks.mayWait
    const fault = isOutermost ? await scheduler.turn(task, task.id, faultsOf(task)) : undefined
    if (isOutermost) task.fault = fault

    const [entry, close] = journal.begin('transaction', service, task)
    const leave = scheduler.tasks.enterTransaction()
    try {
      const result = await store.transaction(
        fault === 'crash-before' ? (tx) => work(tx).then(() => Promise.reject(CRASH)) : work,
      )
      if (fault !== 'crash-after' && fault !== 'lost-commit') return result
    } catch (error) {
      entry.failure = error === CRASH ? {} : { error }
      if (error !== CRASH) throw error
    } finally {
      close()
      leave()
    }
    if (fault === 'lost-commit') {
      journal.fault(service, "commits, but the database's answer is lost")
      // Whatever the commit would have woken finds its work at its next poll.
      for (const loop of world.loops) loop.wake()
      throw new EventsealError('STORE_UNAVAILABLE', 'The connection was lost during the commit')
    }
    journal.fault(service, `crashes ${entry.failure ? 'before' : 'after'} the commit, and restarts`)
    process.crash()
    return never()
  }

  return {
    // The scheduler decides who goes next. A task that queued for a connection would be hidden from it.
    concurrency: Number.MAX_SAFE_INTEGER,
    transaction,
    append: (tx, events) => {
      const appended = store.append(tx, events)
      journal.publish(events)
      return appended
    },
    migrate: () => store.migrate(),
    migrationScript: () => store.migrationScript(),
    isOpen: (tx) => store.isOpen(tx),
    isSynchronous: (tx) => store.isSynchronous?.(tx) ?? false,
    rows: (tx) => store.rows(tx),
    unsent: (source, options) => store.unsent(source, options),
    markSent: (positions, at, fence, tx) => store.markSent(positions, at, fence, tx),
    close: async () => {},
  }
}
