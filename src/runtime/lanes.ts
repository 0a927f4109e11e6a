import { createHash } from 'node:crypto'
import type { Delivery } from '../brokers/broker.js'
import type { Rows, Where } from '../stores/rows.js'
import { type HeldRow, held, type LaneRow, lanes } from '../stores/tables.js'
import { groupBy } from '../support/group-by.js'

/** An event that is in a lane, or may have to go into one. */
export interface LaneEvent {
  readonly lane: string
  readonly id: string
  readonly type: string
  readonly delivery: Delivery
}

export interface HeldEvent extends LaneEvent {
  readonly position: number
}

/** Why the first event of a lane stays there. */
export interface Setback {
  readonly code: string
  readonly error: string
  readonly attempts: number
  /** Null parks the event. */
  readonly dueAt: number | null
}

/** How many events leave the front of a lane, and why the next one stays, if it was tried. */
export interface LaneStep {
  readonly lane: LaneRow
  readonly count: number
  readonly setback?: Setback
}

const MAX_NAME_LENGTH = 200
const MAX_ERROR_LENGTH = 4000

/** A name for these parts that any store can index, whatever they hold. */
export function indexable(...parts: readonly (string | number)[]): string {
  const name = JSON.stringify(parts)
  return name.length <= MAX_NAME_LENGTH ? name : createHash('sha256').update(name).digest('base64url')
}

/** Events that must keep their order share a lane. An event with no key has one of its own. */
export function laneOf(source: string, topic: string, key: string | null, id: string): string {
  return key === null ? indexable(source, id) : indexable(source, topic, key)
}

/** Where an event in a relay's lane stood in the outbox. */
export function outboxPositionOf({ delivery }: LaneEvent): number {
  return Number(delivery.offset)
}

export function storable(text: string): string {
  return text.slice(0, MAX_ERROR_LENGTH).replace(/[\0\p{Cs}]/gu, '\ufffd')
}

function toRow(owner: string, { lane, id, type, delivery: { value, ...rest } }: LaneEvent, position: number): HeldRow {
  const bytes = typeof value === 'string' ? Buffer.from(value) : value
  return { owner, lane, position, envelope: JSON.stringify({ id, type, ...rest }), value: bytes }
}

export function fromHeldRow({ lane, position, envelope, value }: HeldRow): HeldEvent {
  const { id, type, ...rest } = JSON.parse(envelope)
  return { lane, position, id, type, delivery: { ...rest, value } }
}

/**
 * The lanes of one relay or consumer. An event that cannot go on yet waits in the database, with the later events of
 * its key behind it, so the outbox or partition that it came from keeps moving.
 */
export class Lanes {
  readonly #rows: Rows
  readonly #owner: string
  readonly #now: number

  constructor(rows: Rows, owner: string, now: number) {
    this.#rows = rows
    this.#owner = owner
    this.#now = now
  }

  /** The lanes that exist among those of these events. */
  async find(events: readonly { lane: string }[], lock?: 'wait' | 'skip'): Promise<Map<string, LaneRow>> {
    const where = { owner: this.#owner, lane: { in: [...new Set(events.map(({ lane }) => lane))] } }
    const found = await this.#rows.find(lanes, { where, orderBy: ['lane'], lock })
    return new Map(found.map((row) => [row.lane, row]))
  }

  /** Locks the lanes of these held events, to work through them. */
  async begin(events: readonly HeldEvent[], lock: 'wait' | 'skip'): Promise<Progress> {
    return new Progress(await this.find(events, lock), this.#now)
  }

  /** Adds events to the ends of their lanes. `open` has the lanes that exist, locked; a setback opens another. */
  async hold(open: ReadonlyMap<string, LaneRow>, entries: readonly [LaneEvent, Setback | undefined][]): Promise<void> {
    if (entries.length === 0) return
    const changed = new Map<string, LaneRow>()
    const rows = entries.map(([event, setback]) => {
      const lane = changed.get(event.lane) ?? open.get(event.lane) ?? this.#headedBy(event, 0, 0, setback)
      changed.set(event.lane, { ...lane, next_position: lane.next_position + 1 })
      return toRow(this.#owner, event, lane.next_position)
    })
    await this.#rows.put(lanes, [...changed.values()])
    await this.#rows.put(held, rows)
  }

  /** Up to `limit` events of the lanes that are due, in order within each lane. */
  async due(limit: number, where: Where<LaneRow> = {}): Promise<HeldEvent[]> {
    const owner = this.#owner
    const due = { ...where, owner, due_at: { lte: this.#now } }
    const found = await this.#rows.find(lanes, { where: due, orderBy: ['due_at'], limit })
    // Only the lanes that the limit has room for are read, so the cost does not grow with how many events wait.
    const whole: string[] = []
    let room = limit
    for (const { lane, position, next_position } of found) {
      if (next_position - position > room) break
      room -= next_position - position
      whole.push(lane)
    }
    const read = (lane: Where<HeldRow>['lane'], limit: number): Promise<HeldRow[]> =>
      this.#rows.find(held, { where: { owner, lane }, orderBy: ['lane', 'position'], limit })
    const partly = room > 0 ? found[whole.length] : undefined
    const events = whole.length > 0 ? await read({ in: whole }, limit - room) : []
    return events.concat(partly ? await read(partly.lane, room) : []).map(fromHeldRow)
  }

  /** The first event of each of these locked lanes, or the last. */
  async ends(locked: Iterable<LaneRow>, end: 'first' | 'last'): Promise<HeldEvent[]> {
    const found: HeldEvent[][] = []
    const positionOf = (lane: LaneRow): number => (end === 'first' ? lane.position : lane.next_position - 1)
    for (const [position, group] of groupBy([...locked], positionOf)) {
      found.push(
        await this.#at(
          position,
          group.map(({ lane }) => lane),
        ),
      )
    }
    return found.flat()
  }

  /** The lane that is due first, if any is not parked. */
  async next(where: Where<LaneRow> = {}): Promise<LaneRow | undefined> {
    const retrying = { ...where, owner: this.#owner, due_at: { not: null } }
    const [next] = await this.#rows.find(lanes, { where: retrying, orderBy: ['due_at'], limit: 1 })
    return next
  }

  /** Takes a number of events off the front of each locked lane. What is then first is due now, unless it has a setback. */
  async advance(steps: readonly LaneStep[]): Promise<void> {
    const owner = this.#owner
    const positionAfter = ({ lane, count }: LaneStep): number | undefined =>
      lane.position + count < lane.next_position ? lane.position + count : undefined
    // Lanes mostly empty, or stand at the same few positions, so grouping by position takes few statements.
    for (const [position, group] of groupBy(steps, positionAfter)) {
      const byLane = new Map(group.map((step) => [step.lane.lane, step]))
      const where = { owner, lane: { in: [...byLane.keys()] } }
      if (position === undefined) {
        await this.#rows.remove(held, where)
        await this.#rows.remove(lanes, where)
        continue
      }
      await this.#rows.remove(held, { ...where, position: { lt: position } })
      const heads = await this.#at(position, where.lane.in)
      const rows = heads.map((head) => {
        const { lane, setback } = byLane.get(head.lane) as LaneStep
        return this.#headedBy(head, position, lane.next_position, setback)
      })
      await this.#rows.put(lanes, rows)
    }
  }

  async #at(position: number, names: readonly string[]): Promise<HeldEvent[]> {
    const where = { owner: this.#owner, lane: { in: names }, position }
    return (await this.#rows.find(held, { where })).map(fromHeldRow)
  }

  #headedBy(event: LaneEvent, position: number, nextPosition: number, setback: Setback | undefined): LaneRow {
    const { topic, key } = event.delivery
    return {
      owner: this.#owner,
      lane: event.lane,
      due_at: setback ? setback.dueAt : this.#now,
      next_position: nextPosition,
      position,
      id: event.id,
      type: event.type,
      topic,
      key: key === null ? null : storable(key),
      attempts: setback?.attempts ?? 0,
      error_code: setback?.code ?? null,
      error: setback ? storable(setback.error) : null,
      failed_at: setback ? this.#now : null,
    }
  }
}

/** Follows how far a batch of held events gets in each of their lanes, for `Lanes.advance`. */
class Progress {
  readonly #open: ReadonlyMap<string, LaneRow>
  readonly #now: number
  readonly #steps = new Map<string, LaneStep>()

  constructor(open: ReadonlyMap<string, LaneRow>, now: number) {
    this.#open = open
    this.#now = now
  }

  get steps(): LaneStep[] {
    return [...this.#steps.values()]
  }

  /** If it is this event's turn, the attempts that it has had. It is not if another process got to it first. */
  attemptsOf(event: HeldEvent): number | undefined {
    const step = this.#steps.get(event.lane)
    if (step) return !step.setback && event.position === step.lane.position + step.count ? 0 : undefined
    const lane = this.#open.get(event.lane)
    if (lane?.id !== event.id || lane.position !== event.position) return undefined
    return lane.due_at !== null && lane.due_at <= this.#now ? lane.attempts : undefined
  }

  /** Records that the event whose turn it was is done with, or stays. */
  record(event: HeldEvent, setback?: Setback): void {
    const count = (this.#steps.get(event.lane)?.count ?? 0) + (setback ? 0 : 1)
    this.#steps.set(event.lane, { lane: this.#open.get(event.lane) as LaneRow, count, setback })
  }
}
