import { randomUUID } from 'node:crypto'
import { backoffMs } from '../../support/backoff.js'
import { type Loop, systemEnvironment } from '../../support/environment.js'
import type { SubscribeOptions } from '../broker.js'
import type { Log, Member } from './log.js'

export const POLL_MS = 20
const TRIM_EVERY_MS = 60_000

export interface ReaderSettings {
  readonly leaseMs: number
  readonly retentionMs: number
}

/** Delivers one topic to one subscriber, for as long as that subscriber owns it. */
export class Reader {
  readonly #log: Log
  readonly #member: Member
  readonly #options: SubscribeOptions
  readonly #settings: ReaderSettings
  readonly #heartbeat: Loop
  readonly #loop: Loop
  #owned: { offset: number; readonly lost: AbortController } | undefined
  #stopping = false
  #failures = 0
  #trimAt = 0

  constructor(log: Log, topic: string, options: SubscribeOptions, settings: ReaderSettings) {
    this.#log = log
    this.#member = { group: options.group, topic, owner: randomUUID() }
    this.#options = options
    this.#settings = settings
    this.#heartbeat = this.#repeat(settings.leaseMs / 5, () => this.#claim())
    this.#loop = this.#repeat(POLL_MS, () => this.#deliver())
  }

  wake(): void {
    this.#loop.wake()
  }

  async stop(): Promise<void> {
    this.#stopping = true
    this.#owned?.lost.abort()
    await this.#loop.stop()
    await this.#heartbeat.stop()
    // If this fails, the lease runs out instead.
    await Promise.allSettled([this.#log.release(this.#member)])
  }

  #repeat(pollMs: number, work: () => Promise<number | undefined>): Loop {
    const step = (): Promise<number | undefined> =>
      work().catch((error) => {
        this.#options.onHealth(error)
        return undefined
      })
    return systemEnvironment.loop({ name: this.#member.group, pollMs, step })
  }

  async #claim(): Promise<undefined> {
    const offset = await this.#log.claim(this.#member, Date.now() + this.#settings.leaseMs)
    this.#options.onHealth()
    if (offset === undefined) return this.#disown()
    // The stored offset also follows what another owner did in between, and an operator's rewind.
    if (this.#owned) this.#owned.offset = offset
    else this.#owned = { offset, lost: new AbortController() }
    this.wake()
  }

  #disown(): undefined {
    this.#owned?.lost.abort()
    this.#owned = undefined
  }

  async #deliver(): Promise<number | undefined> {
    const owned = this.#owned
    if (!owned) return undefined
    const deliveries = await this.#log.read(this.#member.topic, owned.offset)
    const last = deliveries.at(-1)
    if (last && !this.#stopping) {
      try {
        await this.#options.onBatch(deliveries, owned.lost.signal)
      } catch {
        await systemEnvironment.sleep(backoffMs(++this.#failures), owned.lost.signal)
        return 0
      }
      this.#failures = 0
      if (!(await this.#log.commit(this.#member, Number(last.offset)))) return this.#disown()
      owned.offset = Number(last.offset)
    }
    return (await this.#trim()) || last ? 0 : undefined
  }

  async #trim(): Promise<boolean> {
    const now = Date.now()
    if (now < this.#trimAt) return false
    const removed = await this.#log.trim(this.#member.topic, now - this.#settings.retentionMs)
    if (removed === 0) this.#trimAt = now + Math.min(TRIM_EVERY_MS, Math.max(this.#settings.retentionMs, 200))
    return removed > 0
  }
}
