import { fromHeldRow, Lanes, outboxPositionOf } from '../runtime/lanes.js'
import { retryingConflicts } from '../runtime/transaction.js'
import { distinct } from '../stores/distinct.js'
import type { Where } from '../stores/rows.js'
import type { Store } from '../stores/store.js'
import { held, type LaneRow, lanes, outbox } from '../stores/tables.js'
import type { Environment } from '../support/environment.js'
import { groupBy } from '../support/group-by.js'
import { invalidOption } from '../support/settings.js'

export interface ParkedEvent {
  readonly id: string
  /** A consumer, as `service/consumer`, or the service whose relay could not send the event. */
  readonly owner: string
  readonly type: string
  readonly topic: string
  readonly key: string | null
  readonly attempts: number
  readonly code: string
  readonly error: string
  readonly parkedAt: Date
  /** How many later events of its key wait behind it. */
  readonly waiting: number
}

export interface ParkedMessage extends ParkedEvent {
  readonly headers: Readonly<Record<string, string | readonly string[]>>
  /** The original bytes. Null for a tombstone. */
  readonly value: Uint8Array | null
}

/** One event by its id, or all of them. `owner` narrows either to one consumer or relay. */
export type ParkedSelection = string | { id: string; owner?: string } | { all: true; owner?: string }

export interface Parked {
  /** At most `limit` events, by default 1,000. */
  list(filter?: { owner?: string; limit?: number }): Promise<ParkedEvent[]>
  /** The event with its bytes and headers, once for each owner that has parked it. */
  show(id: string): Promise<ParkedMessage[]>
  /** Has the owner try again, with fresh attempts, and gives how many events that concerns. Repeating it does no harm. */
  replay(selection: ParkedSelection): Promise<number>
  /** Gives up on events for good, which frees those behind them, and gives how many. */
  discard(selection: ParkedSelection): Promise<number>
}

const DISCARD_BATCH = 1000

export function serviceOf(owner: string): string {
  return owner.split('/')[0] ?? owner
}

function describe(row: LaneRow): ParkedEvent {
  const { id, owner, type, topic, key, attempts } = row
  const parkedAt = new Date(row.failed_at ?? 0)
  const waiting = row.next_position - row.position - 1
  return {
    id,
    owner,
    type,
    topic,
    key,
    attempts,
    code: row.error_code ?? '',
    error: row.error ?? '',
    parkedAt,
    waiting,
  }
}

/** The parked events of one service, or of all that use the store. `onChange` follows a replay or discard. */
export function parkedEvents<Tx>(
  store: Store<Tx>,
  environment: Environment,
  { service, onChange }: { service?: string; onChange?: () => void } = {},
): Parked {
  const select = async ({ id, owner }: { id?: string; owner?: string }): Promise<Where<LaneRow>> => {
    // A service's own consumers may be named without it.
    const owners = (await distinct(store.rows(), lanes, 'owner'))
      .filter((each) => service === undefined || serviceOf(each) === service)
      .filter((each) => !owner || [owner, `${service}/${owner}`].includes(each))
    return { owner: { in: owners }, due_at: null, ...(id === undefined ? {} : { id }) }
  }
  const chosen = (selection: ParkedSelection): Promise<Where<LaneRow>> => {
    if (typeof selection === 'string') return select({ id: selection })
    if (('id' in selection && typeof selection.id === 'string') || ('all' in selection && selection.all === true))
      return select(selection)
    throw invalidOption('Name a parked event by its id, or pass { all: true }')
  }

  return {
    async list({ owner, limit = 1000 } = {}) {
      const found = await store.rows().find(lanes, { where: await select({ owner }), limit })
      return found.map(describe).sort((a, b) => a.parkedAt.getTime() - b.parkedAt.getTime())
    },
    async show(id) {
      const shown: ParkedMessage[] = []
      for (const row of await store.rows().find(lanes, { where: await select({ id }) })) {
        const { owner, lane, position } = row
        const [message] = await store.rows().find(held, { where: { owner, lane, position } })
        if (message)
          shown.push({ ...describe(row), headers: fromHeldRow(message).delivery.headers, value: message.value })
      }
      return shown
    },
    async replay(selection) {
      const set = { due_at: environment.now(), attempts: 0 }
      const count = await store.rows().update(lanes, await chosen(selection), { set })
      onChange?.()
      return count
    },
    async discard(selection) {
      // An event that is freed by this and then fails has not been seen by whoever asked.
      const where = { ...(await chosen(selection)), failed_at: { lte: environment.now() } }
      await environment.sleep(2)
      let total = 0
      for (let count = DISCARD_BATCH; count === DISCARD_BATCH; total += count) {
        count = await retryingConflicts(store, environment, async (tx) => {
          const found = await store.rows(tx).find(lanes, { where, limit: DISCARD_BATCH, lock: 'wait' })
          for (const [owner, group] of groupBy(found, (lane) => lane.owner)) {
            const owned = new Lanes(store.rows(tx), owner, environment.now())
            if (serviceOf(owner) === owner) {
              // Left in the outbox, a relay's event would be sent along with those that a broker has lost.
              const positions = (await owned.ends(group, 'first')).map(outboxPositionOf)
              await store.rows(tx).remove(outbox, { position: { in: positions } })
            }
            await owned.advance(group.map((lane) => ({ lane, count: 1 })))
          }
          return found.length
        })
      }
      onChange?.()
      return total
    },
  }
}
