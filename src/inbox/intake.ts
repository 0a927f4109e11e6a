import type { Delivery } from '../brokers/broker.js'
import { type LaneEvent, Lanes, type Setback } from '../runtime/lanes.js'
import type { Rows } from '../stores/rows.js'
import { type InboxRow, inbox } from '../stores/tables.js'
import { groupBy } from '../support/group-by.js'
import { inBatches } from './batches.js'
import type { Dispatcher, EventJob, Round } from './dispatcher.js'
import { Marks, type Origin, originsOf } from './marks.js'

interface Claim {
  readonly row: InboxRow
  readonly origins: readonly Origin[]
}

/** A group costs a transaction of its own, which less work than this does not repay. */
const LEAST_GROUP_MS = 10

const TOO_OLD: Setback = {
  code: 'EVENT_TOO_OLD',
  error:
    'The event has no sequence and is older than what the inbox remembers, so it may be a repeat. Replay it if it is new, and discard it if not',
  attempts: 0,
  dueAt: null,
}

/**
 * Deals with one batch from the broker. When this resolves, each event is applied, held or known to need neither,
 * and the offset may move. `onHeld` is called after events were put into lanes.
 */
export async function takeIn<Tx>(
  dispatcher: Dispatcher<Tx>,
  deliveries: readonly Delivery[],
  signal: AbortSignal,
  onHeld: () => void,
): Promise<void> {
  const { runtime, definition, receiver, registry } = dispatcher
  const own = deliveries.filter((delivery) => !definition.protocol?.isForOthers?.(delivery))
  const all = own.map((delivery): EventJob => ({ received: receiver.receive(delivery) }))
  const isWanted = ({ received }: EventJob): boolean => Boolean(received.event ?? received.fault)
  if (!all.every(isWanted)) await registry.look()
  const jobs = all.filter((job) => isWanted(job) || registry.isHandledElsewhere(job.received))

  const options = { part: `consumer ${definition.id}`, batchSize: definition.batchSize, signal }
  const worthwhile = Math.ceil((jobs.length * (dispatcher.handlerMs ?? LEAST_GROUP_MS)) / LEAST_GROUP_MS)
  const outcomes = await Promise.allSettled(
    share(jobs, Math.min(runtime.store.concurrency, worthwhile)).map((group) =>
      inBatches(runtime, group, options, async (batch, attempt) => {
        const toHold: [LaneEvent, Setback | undefined][] = []
        const count = await dispatcher.transaction(batch, attempt, signal, (round) =>
          apply(dispatcher, round, batch, toHold),
        )
        if (toHold.length > 0) onHeld()
        return count
      }),
    ),
  )
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
  runtime.metrics.add(definition.id, 'unhandled', deliveries.length - jobs.length)
}

/**
 * Splits a batch into groups that can run side by side, each key in one. Events with no sequence stay together, since
 * the inbox's mark for them is an offset, which must not pass one that is not done.
 */
function share(jobs: readonly EventJob[], groups: number): EventJob[][] {
  if (groups <= 1) return [[...jobs]]
  const groupOf = new Map<string, number>()
  for (const { received } of jobs) if (received.sequence === undefined) groupOf.set(received.stream, 0)
  let next = 0
  for (const { received } of jobs) if (!groupOf.has(received.stream)) groupOf.set(received.stream, next++ % groups)
  return [...groupBy(jobs, ({ received }) => groupOf.get(received.stream)).values()]
}

async function apply<Tx>(
  dispatcher: Dispatcher<Tx>,
  round: Round<Tx>,
  batch: readonly EventJob[],
  toHold: [LaneEvent, Setback | undefined][],
): Promise<number> {
  const { runtime, definition } = dispatcher
  const rows = runtime.store.rows(round.tx)
  const now = runtime.environment.now()
  // Claim first: it waits out another instance that has the same events, so that the reads below see what that one did.
  const claims = await claim(rows, definition.id, batch, now)
  if (claims.size === 0) {
    round.counts.duplicate = batch.length
    return batch.length
  }
  const streams = [...claims.values()].flatMap(({ origins }) => origins.map(([stream]) => stream))
  const forgotten = await Marks.read(rows, { consumer: definition.id, kind: 'forgotten' }, streams)
  const lanes = new Lanes(rows, definition.id, now)
  const open = await lanes.find(
    batch.map(({ received }) => received),
    'wait',
  )
  const blocked = new Set(open.keys())

  let count = 0
  for (const job of batch) {
    if (round.isOver) break
    count++
    const [place, sourceTime] = claims.get(job)?.origins ?? []
    if (!place || forgotten.covers(place)) {
      round.counts.duplicate++
      continue
    }
    const { lane } = job.received
    let setback: Setback | undefined
    if (!blocked.has(lane)) {
      setback = sourceTime && forgotten.covers(sourceTime) ? round.setBack(job, TOO_OLD) : await round.dispatch(job, 0)
      if (!setback) continue
    }
    blocked.add(lane)
    toHold.push([job.received, setback])
  }
  await lanes.hold(open, toHold)
  await removeFromInbox(
    rows,
    batch.slice(count).flatMap((job) => claims.get(job)?.row ?? []),
  )
  return count
}

/** Writes the inbox rows, and gives them for the jobs whose events are new. */
async function claim(
  rows: Rows,
  consumer: string,
  batch: readonly EventJob[],
  now: number,
): Promise<Map<EventJob, Claim>> {
  const seen = new Set<string>()
  const byRow = new Map<InboxRow, [EventJob, Claim]>()
  for (const job of batch) {
    const { source, id } = job.received
    if (seen.size === seen.add(`${source}\0${id}`).size) continue
    const origins = originsOf(job.received)
    const row = { consumer, source, id, origin: JSON.stringify(origins), seen_at: now }
    byRow.set(row, [job, { row, origins }])
  }
  const inserted = await rows.insert(inbox, [...byRow.keys()])
  return new Map(inserted.map((row) => byRow.get(row) as [EventJob, Claim]))
}

/** Removes rows of one consumer. */
export async function removeFromInbox(rows: Rows, entries: readonly InboxRow[]): Promise<void> {
  for (const [source, group] of groupBy(entries, (row) => row.source)) {
    await rows.remove(inbox, { consumer: group[0].consumer, source, id: { in: group.map(({ id }) => id) } })
  }
}
