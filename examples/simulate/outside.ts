// Fakes of two systems that no transaction reaches. They outlive a service's crash, as the real ones would.
import type { Kit } from 'eventseal/testing'

export class Mailer {
  /** The trip that each mail was about. */
  readonly sent: string[] = []
  readonly #keys = new Set<string>()
  readonly #kit: Kit

  constructor(kit: Kit) {
    this.#kit = kit
  }

  send(tripId: string, idempotencyKey?: string): void {
    if (idempotencyKey && this.#keys.has(idempotencyKey)) return
    if (idempotencyKey) this.#keys.add(idempotencyKey)
    this.sent.push(tripId)
    this.#kit.note(`sends a mail about ${tripId}`)
  }
}

/** Charges and refunds once for each trip, however often it is asked. */
export class Insurer {
  readonly refunded = new Set<string>()
  readonly #charged = new Set<string>()
  readonly #kit: Kit

  constructor(kit: Kit) {
    this.#kit = kit
  }

  async charge(tripId: string, signal: AbortSignal): Promise<void> {
    await this.#kit.clock.sleep(40, signal)
    this.#charged.add(tripId)
    this.#kit.note(`the insurer charges for ${tripId}`)
  }

  hasCharged(tripId: string): boolean {
    return this.#charged.has(tripId)
  }

  refund(tripId: string): void {
    this.refunded.add(tripId)
    this.#kit.note(`the insurer refunds ${tripId}`)
  }
}
