import { leaseLost } from '../faults.js'
import type { FeedOptions, Store } from '../store.js'

/** How long a mark waits for others to share its write. A crash in that time repeats the send. */
const GATHER_MS = 50
const AUDIT_MS = 1000
/** How many audits a row may stay the oldest unsent one, and how long marks are remembered. */
const PATIENCE = 3

export type OutboxTable = Pick<Store<unknown>, 'unsent' | 'markSent'>

/** Marks rows from the log as sent, and checks against the table that the log has left none out. */
export class Marker {
  readonly #store: OutboxTable
  readonly #options: FeedOptions
  #gathered: number[] = []
  #timer: NodeJS.Timeout | undefined
  #writing: Promise<void> = Promise.resolve()
  /** The positions marked since each of the last audits, newest first. */
  readonly #recent: number[][][] = [[]]
  #auditAt = 0
  #oldest = { position: Number.NaN, audits: 0 }

  constructor(store: OutboxTable, options: FeedOptions) {
    this.#store = store
    this.#options = options
  }

  async add(positions: readonly number[]): Promise<void> {
    this.#gathered = this.#gathered.concat(positions)
    if (this.#gathered.length * 2 >= this.#options.limit) return this.flush()
    // A failure stays in the chain of writes, so the next flush or audit raises it.
    this.#timer ??= setTimeout(() => this.flush().catch(() => {}), GATHER_MS)
  }

  flush(): Promise<void> {
    clearTimeout(this.#timer)
    this.#timer = undefined
    if (this.#gathered.length > 0) {
      const positions = this.#gathered
      this.#gathered = []
      this.#recent[0]?.push(positions)
      this.#writing = this.#writing.then(() => this.#write(positions))
    }
    return this.#writing
  }

  get isAuditDue(): boolean {
    return performance.now() >= this.#auditAt
  }

  /** False if an unsent row has waited too long for the log to bring it. */
  async audit(): Promise<boolean> {
    await this.flush()
    const waiting = await this.#markMissed()
    // There may be more behind the missed ones, so the next audit stays due.
    if (!waiting) return true
    this.#recent.unshift([])
    this.#recent.splice(PATIENCE)
    this.#auditAt = performance.now() + AUDIT_MS
    const [position = Number.NaN] = waiting
    this.#oldest = { position, audits: position === this.#oldest.position ? this.#oldest.audits + 1 : 0 }
    return this.#oldest.audits < PATIENCE
  }

  /** Leaves no mark for a later audit, because the next relay would send its row again. */
  async finish(untilSeen: () => Promise<void>): Promise<void> {
    await this.flush()
    if (this.#recent.flat().length === 0) return
    await untilSeen()
    while (!(await this.#markMissed()));
  }

  /**
   * The log can give a row before other connections see it, and then its mark finds nothing. Marks such rows among the
   * oldest unsent ones. If there are none, gives the positions of those oldest.
   */
  async #markMissed(): Promise<Set<number> | undefined> {
    const { source, maxBytes } = this.#options
    const unsent = await this.#store.unsent(source, { limit: 100, maxBytes, skip: [] })
    const waiting = new Set(unsent.map(({ position }) => position))
    const missed =
      waiting.size === 0 ? [] : this.#recent.flat().flatMap((batch) => batch.filter((each) => waiting.has(each)))
    if (missed.length === 0) return waiting
    await this.#write(missed)
    return undefined
  }

  async #write(positions: readonly number[]): Promise<void> {
    const { now, fence } = this.#options
    if (!(await this.#store.markSent(positions, now(), fence))) throw leaseLost(fence)
  }
}
