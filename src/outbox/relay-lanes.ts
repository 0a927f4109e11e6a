import type { Message } from '../brokers/broker.js'
import { writeEnvelope } from '../contract/envelope.js'
import { type LaneEvent, Lanes, laneOf, outboxPositionOf, type Setback } from '../runtime/lanes.js'
import { pinLease } from '../runtime/lease.js'
import type { Runtime } from '../runtime/runtime.js'
import type { Fence } from '../stores/store.js'
import { lanes, type OutboxRow } from '../stores/tables.js'
import { backoffMs } from '../support/backoff.js'
import { aroundLanes, type LaneBound, notOvertaking } from './resend-order.js'
import type { Safekeeping } from './safekeeping.js'
import type { Refusal, Sender } from './sender.js'

/** How often the relay looks for lanes that an operator has replayed. */
const LOOK_EVERY_MS = 1000
const RETRY_LIMIT = 500

function toMessage(row: OutboxRow): Message {
  return { topic: row.topic, key: row.key, value: row.payload, headers: writeEnvelope(row, row.headers) }
}

function toLaneEvent(row: OutboxRow): LaneEvent {
  const delivery = { ...toMessage(row), partition: 0, offset: String(row.position), timestamp: row.time }
  return { lane: laneOf(row.source, row.topic, row.key, row.id), id: row.id, type: row.type, delivery }
}

/** Sends rows for one holder of the lease, and keeps those that the broker does not take in their lanes. */
export class RelayLanes<Tx> {
  readonly #runtime: Runtime<Tx>
  readonly #sender: Sender
  readonly #fence: Fence
  readonly #safekeeping: Safekeeping<Tx> | undefined
  /** Only the lease's holder opens lanes, so while it knows of none, sending needs no look-up. */
  #anyOpen = true
  #lookAt = 0
  #dueAt: number | undefined

  constructor(runtime: Runtime<Tx>, sender: Sender, fence: Fence, safekeeping: Safekeeping<Tx> | undefined) {
    this.#runtime = runtime
    this.#sender = sender
    this.#fence = fence
    this.#safekeeping = safekeeping
  }

  get dueInMs(): number | undefined {
    return this.#dueAt === undefined ? undefined : Math.max(0, this.#dueAt - this.#runtime.environment.now())
  }

  /** The time to mark rows with. */
  markTime(): number {
    return this.#safekeeping?.markTime() ?? this.#runtime.environment.now()
  }

  /** Makes the next `retry` ask the store. */
  look(): void {
    this.#lookAt = 0
  }

  /** When this resolves, each row is with the broker or in its lane. */
  async send(rows: readonly OutboxRow[]): Promise<void> {
    const { name, metrics, environment } = this.#runtime
    const toHold = new Map<OutboxRow, Refusal | undefined>()
    let free = rows
    if (this.#anyOpen) {
      const names = rows.map((row) => ({ row, lane: laneOf(row.source, row.topic, row.key, row.id) }))
      const open = await this.#lanes().find(names)
      const blocked = names.filter(({ lane }) => open.has(lane))
      for (const { row } of await this.#sendRepeats(blocked)) toHold.set(row, undefined)
      if (blocked.length > 0) free = names.filter(({ lane }) => !open.has(lane)).map(({ row }) => row)
    }
    const unsent = await this.#sender.send(free.map(toMessage), this.#safekeeping?.receipt)
    for (const [index, refusal] of unsent) toHold.set(free[index] as OutboxRow, refusal)
    metrics.add(name, 'sent', free.length - unsent.size)
    if (free[0]) metrics.delay(name, environment.now() - free[0].time)
    if (toHold.size > 0) await this.#hold(rows, toHold)
  }

  /** Sends the events of the lanes that are due. */
  async retry(): Promise<void> {
    const { name, store, environment, monitor } = this.#runtime
    if (environment.now() < Math.min(this.#lookAt, this.#dueAt ?? Number.POSITIVE_INFINITY)) return
    if (this.#anyOpen) {
      await this.#sendDue()
      this.#anyOpen = (await store.rows().find(lanes, { where: { owner: name }, limit: 1 })).length > 0
    }
    const next = this.#anyOpen ? await this.#lanes().next() : undefined
    monitor.report('delayed events', next?.error ?? undefined)
    this.#dueAt = next?.due_at ?? undefined
    this.#lookAt = environment.now() + LOOK_EVERY_MS
  }

  /**
   * Sends the rows that belong before their lanes, and gives those to hold. A lane has no room at its front, so a
   * refusal here is an outage.
   */
  async #sendRepeats(blocked: readonly LaneBound[]): Promise<readonly LaneBound[]> {
    if (!this.#safekeeping || blocked.length === 0) return blocked
    const { name, broker, metrics } = this.#runtime
    const { before, after } = await aroundLanes(this.#runtime, blocked)
    const messages = before.map(({ row }) => toMessage(row))
    if (messages.length > 0) await broker.send(messages, this.#safekeeping.receipt)
    metrics.add(name, 'sent', messages.length)
    return after
  }

  async #hold(rows: readonly OutboxRow[], toHold: ReadonlyMap<OutboxRow, Refusal | undefined>): Promise<void> {
    const { store } = this.#runtime
    const moved = rows.filter((row) => toHold.has(row))
    const entries = moved.map((row): [LaneEvent, Setback | undefined] => {
      const event = toLaneEvent(row)
      return [event, this.#setback(event, toHold.get(row), 0)]
    })
    this.#anyOpen = true
    await store.transaction(async (tx) => {
      await pinLease(store.rows(tx), this.#fence)
      const events = entries.map(([event]) => event)
      await this.#lanes(tx).hold(await this.#lanes(tx).find(events, 'wait'), entries)
      const positions = moved.map((row) => row.position)
      await store.markSent(positions, this.markTime(), this.#fence, tx)
    })
    this.look()
  }

  async #sendDue(): Promise<void> {
    const { name, store, metrics } = this.#runtime
    const due = await this.#lanes().due(RETRY_LIMIT)
    const events = this.#safekeeping ? await notOvertaking(this.#runtime, due) : due
    if (events.length === 0) return
    const unsent = await this.#sender.send(
      events.map(({ delivery }) => ({ ...delivery, value: Buffer.from(delivery.value ?? '').toString() }) as Message),
      this.#safekeeping?.receipt,
    )
    metrics.add(name, 'sent', events.length - unsent.size)
    await store.transaction(async (tx) => {
      await pinLease(store.rows(tx), this.#fence)
      const progress = await this.#lanes(tx).begin(events, 'wait')
      events.forEach((event, index) => {
        const attempts = progress.attemptsOf(event)
        const refusal = unsent.get(index)
        if (attempts === undefined || (unsent.has(index) && !refusal)) return
        progress.record(event, this.#setback(event, refusal, attempts))
      })
      await this.#lanes(tx).advance(progress.steps)
      if (!this.#safekeeping) return
      // Marked when they were held, they would pass for older than the receipt.
      const sent = events.filter((_, index) => !unsent.has(index)).map(outboxPositionOf)
      await store.markSent(sent, this.markTime(), this.#fence, tx)
    })
  }

  /** What can never be sent is parked. Anything else is tried for as long as it takes. */
  #setback(event: LaneEvent, refusal: Refusal | undefined, earlierAttempts: number): Setback | undefined {
    if (!refusal) return undefined
    const { name, environment, logger, metrics } = this.#runtime
    const attempts = earlierAttempts + 1
    if (!refusal.permanent) return { ...refusal, attempts, dueAt: environment.now() + backoffMs(attempts, 500, 10_000) }
    metrics.add(name, 'parked', 1)
    logger.error({ service: name, event: event.id, type: event.type }, `Parked an event: ${refusal.error}`)
    return { ...refusal, attempts, dueAt: null }
  }

  #lanes(tx?: Tx): Lanes {
    return new Lanes(this.#runtime.store.rows(tx), this.#runtime.name, this.#runtime.environment.now())
  }
}
