import { randomUUID } from 'node:crypto'
import type { Receipt } from '../brokers/broker.js'
import { counted } from '../contract/counted.js'
import type { Runtime } from '../runtime/runtime.js'
import { leaseLost } from '../stores/faults.js'
import type { Rows } from '../stores/rows.js'
import type { Fence } from '../stores/store.js'
import { leases, outbox, receipts } from '../stores/tables.js'

/** How often the receipt is checked and moved on. A relay that dies repeats what it sent since. */
const CHECK_EVERY_MS = 250
/** Rows are made unsent a stretch of time at a go, which is longer while it holds few. */
const STRETCH = { shortMs: 1000, longMs: 60_000, fewRows: 5000 }

/** Makes unsent again the rows that were marked at `from` or later, and gives how many. */
async function unmark(rows: Rows, source: string, from: number): Promise<number> {
  let total = 0
  for (let stretchMs = STRETCH.shortMs, gte = from; ; ) {
    const [first] = await rows.find(outbox, { where: { source, sent_at: { gte } }, orderBy: ['sent_at'], limit: 1 })
    if (!first) return total
    const lt = (first.sent_at as number) + stretchMs
    const count = await rows.update(outbox, { source, sent_at: { gte, lt } }, { set: { sent_at: null } })
    total += count
    gte = lt
    stretchMs = count < STRETCH.fewRows ? Math.min(2 * stretchMs, STRETCH.longMs) : STRETCH.shortMs
  }
}

/**
 * Guards one term of a relay against a broker that forgets. The broker's receipt holds a time, and the broker has every
 * row that was marked before it. A term begins by making the rest unsent, and ends when the receipt goes missing.
 */
export class Safekeeping<Tx> {
  readonly receipt: Receipt
  readonly #runtime: Runtime<Tx>
  readonly #fence: Fence
  /** No row may be marked with a time before this, whatever the clock says, as a receipt may already claim it. */
  #earliest: number
  #latest = 0
  #checkAt = 0
  #checking: Promise<void> | undefined
  #failure: { error: unknown } | undefined

  /** Gives nothing for a broker that keeps whatever it acknowledges. */
  static async begin<Tx>(runtime: Runtime<Tx>, fence: Fence): Promise<Safekeeping<Tx> | undefined> {
    const { name: source, store, broker, logger } = runtime
    if (!broker.openReceipt) return undefined
    const rows = store.rows()
    const [known] = await rows.find(receipts, { where: { source } })
    const id = known?.id ?? randomUUID()
    const receipt = await broker.openReceipt(id)
    const { keptBefore = 0 } = receipt
    const count = known ? await unmark(rows, source, keptBefore) : 0
    if (count > 0 || (known && keptBefore < known.kept_before)) {
      const what = keptBefore > 0 ? `what was sent since ${new Date(keptBefore).toISOString()}` : 'everything'
      logger.warn(
        { service: source, part: 'relay' },
        `The broker may have lost ${what}. Sending ${counted(count, 'event')} again, but none that clean-up has removed`,
      )
    }
    const safekeeping = new Safekeeping(runtime, fence, receipt, known?.kept_before ?? 0)
    const kept_before = safekeeping.markTime() + 1
    await safekeeping.#keep()
    // Only now, or a crash in between would look like a broker that has lost everything.
    if (!known && (await rows.insert(receipts, [{ source, id, kept_before }])).length === 0) throw leaseLost(fence)
    return safekeeping
  }

  private constructor(runtime: Runtime<Tx>, fence: Fence, receipt: Receipt, recorded: number) {
    this.receipt = receipt
    this.#runtime = runtime
    this.#fence = fence
    this.#earliest = Math.max(recorded, receipt.keptBefore ?? 0)
  }

  /** The time to mark rows with that the broker has acknowledged by now. */
  markTime(): number {
    const time = Math.max(this.#runtime.environment.now(), this.#earliest)
    this.#latest = Math.max(this.#latest, time)
    return time
  }

  /** Starts a check if one is due, and raises the failure of an earlier one, which `wake` has announced. */
  check(wake: () => void): void {
    if (this.#failure) throw this.#failure.error
    const now = this.#runtime.environment.now()
    // A clock that has gone back must not put checks off.
    if (this.#checking || (now < this.#checkAt && now >= this.#checkAt - CHECK_EVERY_MS)) return
    this.#checkAt = now + CHECK_EVERY_MS
    this.#checking = this.#keep().then(
      () => {
        this.#checking = undefined
      },
      (error: unknown) => {
        this.#failure = { error }
        wake()
      },
    )
  }

  /** Covers the last marks, so that the next term repeats nothing. */
  async end(): Promise<void> {
    await this.#checking
    if (this.#latest >= (this.receipt.keptBefore ?? 0)) await this.#keep()
  }

  async #keep(): Promise<void> {
    const before = this.#latest + 1
    if (before !== this.receipt.keptBefore) {
      const { name: source, store } = this.#runtime
      this.#earliest = before
      // The next holder of the lease must know of this time before the broker does: its clock may be behind.
      await store.rows().update(receipts, { source, kept_before: { lt: before } }, { set: { kept_before: before } })
      if ((await store.rows().count(leases, { ...this.#fence })) === 0) throw leaseLost(this.#fence)
    }
    await this.receipt.keep(before)
  }
}
