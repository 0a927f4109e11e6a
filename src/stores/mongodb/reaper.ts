import { createHash } from 'node:crypto'
import type { Binary, ClientSession, Collection, Db } from 'mongodb'
import { hasCode } from '../../contract/errors.js'
import { briefly } from './deadline.js'
import { HEARTBEATS } from './schema.js'

const TICK_MS = 1000
/** A transaction of the store's that has shown no life for this long belongs to a process that is frozen or dead. */
const FROZEN_MS = 7000
const OPTIONS = { readPreference: 'primary' } as const

/** The driver's pooled server session, which it leaves out of its types. */
interface ServerSession {
  id: { id: Binary }
}

/** A transaction of this process, as the reaper knows it. */
export interface Enrolled {
  /** Whether this process was silent long enough for another to have ended the transaction. */
  mayHaveBeenReaped(): boolean
  /** Call once the transaction is over, and before the session ends. */
  leave(): void
}

interface Entry {
  readonly id: Binary
  aliveAt: number
  longestSilenceMs: number
}

/**
 * MongoDB keeps the locks of a dead or frozen client for a minute or more, and has no setting for one transaction. So
 * the store marks the ids of its sessions, long transactions leave heartbeats, and a process that is held up ends the
 * marked transactions that have none. It takes no special right: every user may list and end their own sessions.
 */
export class Reaper {
  readonly #db: Db
  readonly #heartbeats: Collection<{ _id: Binary; at: Date }>
  /** Differs between databases, because each has its own heartbeats. */
  readonly #mark: Buffer
  readonly #open = new Set<Entry>()
  readonly #waits = new Set<{ since: number }>()
  #sawConflict = false
  #timer: NodeJS.Timeout | undefined
  #reaping = false

  constructor(db: Db) {
    this.#db = db
    this.#heartbeats = db.collection(HEARTBEATS, {
      ...OPTIONS,
      readConcern: { level: 'local' },
      writeConcern: { w: 1 },
    })
    this.#mark = createHash('sha256').update(`eventseal:${db.databaseName}`).digest().subarray(0, 6)
  }

  /** Call before the session's first command. */
  enrol(session: ClientSession): Enrolled {
    const { serverSession } = session as unknown as { serverSession: ServerSession }
    const original = serverSession.id
    const bytes = Buffer.concat([this.#mark, original.id.buffer.subarray(this.#mark.length, 16)])
    const id = new (original.id.constructor as typeof Binary)(bytes, original.id.sub_type)
    serverSession.id = { id }
    const entry = { id, aliveAt: performance.now(), longestSilenceMs: 0 }
    this.#open.add(entry)
    this.#start()
    return {
      mayHaveBeenReaped: () =>
        Math.max(entry.longestSilenceMs, performance.now() - entry.aliveAt) > FROZEN_MS - TICK_MS,
      leave: () => {
        this.#open.delete(entry)
        // The driver will lend this server session to the user's own transactions, which are not the store's to end.
        serverSession.id = original
      },
    }
  }

  /** A write outside a transaction does not fail on a lock: it waits. */
  async waitingOn<Result>(command: Promise<Result>): Promise<Result> {
    const wait = { since: performance.now() }
    this.#waits.add(wait)
    this.#start()
    try {
      return await command
    } finally {
      this.#waits.delete(wait)
    }
  }

  noteFault(fault: unknown): void {
    if (!hasCode(fault, 'TRANSACTION_CONFLICT')) return
    this.#sawConflict = true
    this.#start()
  }

  #start(): void {
    this.#timer ??= setInterval(() => this.#tick(), TICK_MS).unref()
  }

  #tick(): void {
    const aTickAgo = performance.now() - TICK_MS
    for (const entry of this.#open) if (entry.aliveAt < aTickAgo) void briefly(this.#beat(entry))
    const isHeldUp = this.#sawConflict || [...this.#waits].some(({ since }) => since < aTickAgo)
    this.#sawConflict = false
    if (isHeldUp && !this.#reaping) {
      this.#reaping = true
      // If this fails, the server's own limit still ends the transaction.
      void briefly(this.#reap()).then(() => {
        this.#reaping = false
      })
    }
    if (isHeldUp || this.#open.size + this.#waits.size > 0) return
    clearInterval(this.#timer)
    this.#timer = undefined
  }

  async #beat(entry: Entry): Promise<void> {
    await this.#heartbeats.updateOne({ _id: entry.id }, { $currentDate: { at: true } }, { upsert: true })
    entry.longestSilenceMs = Math.max(entry.longestSilenceMs, performance.now() - entry.aliveAt)
    entry.aliveAt = performance.now()
  }

  async #reap(): Promise<void> {
    const admin = this.#db.client.db('admin')
    const pipeline = [
      { $currentOp: { idleSessions: true } },
      { $match: { 'transaction.timeOpenMicros': { $gt: FROZEN_MS * 1000 } } },
      { $project: { id: '$lsid.id' } },
    ]
    const options = { ...OPTIONS, readConcern: { level: 'local' }, promoteBuffers: false } as const
    for (const { id } of await admin.aggregate<{ id: Binary }>(pipeline, options).toArray()) {
      if (!this.#mark.equals(id.buffer.subarray(0, this.#mark.length))) continue
      const isRecent = { $gt: ['$at', { $subtract: ['$$NOW', FROZEN_MS] }] }
      if (await this.#heartbeats.findOne({ _id: id, $expr: isRecent })) continue
      await admin.command({ killSessions: [{ id }] }, OPTIONS)
    }
  }
}
