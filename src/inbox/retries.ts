import { type HeldEvent, Lanes } from '../runtime/lanes.js'
import { inBatches, lockFor } from './batches.js'
import type { Dispatcher, EventJob } from './dispatcher.js'

/** The wait when another instance has the lanes that are due. */
const BUSY_ELSEWHERE_MS = 200

/** Runs a batch of a consumer's held events that are due, and gives the ms until more are. Any instance may. */
export async function retryHeld<Tx>(dispatcher: Dispatcher<Tx>, signal: AbortSignal): Promise<number | undefined> {
  const { runtime, definition, receiver, registry } = dispatcher
  const { store, environment } = runtime
  const lanesIn = (tx?: Tx): Lanes => new Lanes(store.rows(tx), definition.id, environment.now())
  const mine = { type: { notIn: registry.typesElsewhere } }

  const dueAt = (await lanesIn().next(mine))?.due_at ?? undefined
  if (dueAt === undefined) return undefined
  if (dueAt > environment.now()) return dueAt - environment.now()

  const events = await lanesIn().due(Math.max(definition.batchSize, 100), mine)
  const jobs = events.map((held): EventJob & { held: HeldEvent } => ({
    held,
    received: receiver.receive(held.delivery),
  }))
  if (jobs.some(({ received }) => !received.event && !received.fault)) await registry.look()

  let progressed = false
  const options = { part: `retries of ${definition.id}`, batchSize: definition.batchSize, signal }
  await inBatches(runtime, jobs, options, (batch, attempt) =>
    dispatcher.transaction(batch, attempt, signal, async (round) => {
      const lanes = lanesIn(round.tx)
      const progress = await lockFor(batch, (some, mode) =>
        lanes.begin(
          some.map(({ held }) => held),
          mode,
        ),
      )
      let count = 0
      for (const job of batch) {
        if (round.isOver) break
        count++
        const attempts = progress.attemptsOf(job.held)
        if (attempts === undefined) continue
        progressed = true
        progress.record(job.held, await round.dispatch(job, attempts))
      }
      // An event leaves its lane in its handler's own transaction, which is what makes a replay happen once.
      await lanes.advance(progress.steps)
      return count
    }),
  ).catch((error) => {
    if (!signal.aborted) throw error
  })
  return progressed ? 0 : BUSY_ELSEWHERE_MS
}
