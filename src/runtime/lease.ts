import { leaseLost } from '../stores/faults.js'
import type { Rows } from '../stores/rows.js'
import type { Fence } from '../stores/store.js'
import { leases } from '../stores/tables.js'

/**
 * A role that one process at a time holds. Clocks decide only when it may be taken over: the token, which the store
 * checks with each write, is what keeps a former holder out.
 */
export class Lease {
  readonly #rows: Rows
  readonly #name: string
  readonly #durationMs: number
  readonly #now: () => number
  #fence: Fence | undefined
  #checkAt = 0
  #checking: Promise<void> | undefined

  constructor(rows: Rows, name: string, durationMs: number, now: () => number) {
    this.#rows = rows
    this.#name = name
    this.#durationMs = durationMs
    this.#now = now
  }

  /** How often a holder must call `hold` to keep the lease. */
  get renewEveryMs(): number {
    return this.#durationMs / 10
  }

  /** Takes or renews the lease if that is due. Gives the same fence for as long as it is held, and none while standing by. */
  async hold(): Promise<Fence | undefined> {
    if (this.#now() >= this.#checkAt) {
      this.#checking ??= this.#check().finally(() => {
        this.#checking = undefined
      })
      await this.#checking
    }
    return this.#fence
  }

  /** Makes the next `hold` ask the store. */
  doubt(): void {
    this.#checkAt = 0
  }

  /** Lets the next process take over at once. */
  async release(): Promise<void> {
    const fence = this.#fence
    this.#fence = undefined
    if (fence) await this.#rows.update(leases, { ...fence }, { set: { expires_at: 0 } })
  }

  async #check(): Promise<void> {
    const now = this.#now()
    const expires_at = now + this.#durationMs
    if (this.#fence && (await this.#rows.update(leases, { ...this.#fence }, { set: { expires_at } })) === 0) {
      this.#fence = undefined
    }
    this.#fence ??= await this.#take(now, expires_at)
    this.#checkAt = now + (this.#fence ? this.#durationMs / 4 : this.renewEveryMs)
  }

  async #take(now: number, expires_at: number): Promise<Fence | undefined> {
    const name = this.#name
    const [current] = await this.#rows.find(leases, { where: { name } })
    if (current && current.expires_at > now) return undefined
    const token = (current?.token ?? 0) + 1
    const won = current
      ? await this.#rows.update(leases, { ...current }, { set: { token, expires_at } })
      : (await this.#rows.insert(leases, [{ name, token, expires_at }])).length
    return won > 0 ? { name, token } : undefined
  }
}

/** Keeps the lease from changing hands until the transaction of `rows` ends, or throws if it already has. */
export async function pinLease(rows: Rows, fence: Fence): Promise<void> {
  const found = await rows.find(leases, { where: { ...fence }, lock: 'wait' })
  if (found.length === 0) throw leaseLost(fence)
}
