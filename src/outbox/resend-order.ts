// Keeps each key in order when rows that were made unsent again meet the key's lane.
import { type HeldEvent, Lanes, outboxPositionOf } from '../runtime/lanes.js'
import type { Runtime } from '../runtime/runtime.js'
import type { OutboxRow } from '../stores/tables.js'

/** A row, with the name of its key's lane. */
export interface LaneBound {
  readonly row: OutboxRow
  readonly lane: string
}

/** The rows that belong before their lanes, and those that belong after. The rest are in their lanes already. */
export async function aroundLanes<Tx>(
  runtime: Runtime<Tx>,
  rows: readonly LaneBound[],
): Promise<{ before: LaneBound[]; after: LaneBound[] }> {
  const { name, store, environment } = runtime
  return runtime.transaction(async (tx) => {
    const lanes = new Lanes(store.rows(tx), name, environment.now())
    const open = [...(await lanes.find(rows, 'wait')).values()]
    const positions = async (end: 'first' | 'last'): Promise<Map<string, number>> =>
      new Map((await lanes.ends(open, end)).map((event) => [event.lane, outboxPositionOf(event)]))
    const [first, last] = [await positions('first'), await positions('last')]
    return {
      before: rows.filter(({ row, lane }) => row.position < (first.get(lane) ?? Number.NEGATIVE_INFINITY)),
      after: rows.filter(({ row, lane }) => row.position > (last.get(lane) ?? Number.NEGATIVE_INFINITY)),
    }
  })
}

/** The held events that would overtake no unsent row. */
export async function notOvertaking<Tx>({ name, store }: Runtime<Tx>, events: HeldEvent[]): Promise<HeldEvent[]> {
  if (events.length === 0) return events
  const [oldest] = await store.unsent(name, { limit: 1, maxBytes: 1, skip: [], afresh: true })
  return events.filter((event) => !oldest || outboxPositionOf(event) < oldest.position)
}
