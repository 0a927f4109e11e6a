import { hasCode } from '../contract/errors.js'
import { forget } from '../inbox/forget.js'
import type { Chore } from '../runtime/chore.js'
import { Lease, pinLease } from '../runtime/lease.js'
import type { Running, Runtime } from '../runtime/runtime.js'
import { endedSagas, oldAnswers } from '../saga/chores.js'
import { inbox, outbox } from '../stores/tables.js'

export interface CleanUpOptions {
  /** How long a sent event stays in the outbox. Default one day. */
  sentMs?: number
  /** How long the inbox remembers each event by its id, before it keeps only a mark. Default seven days. */
  inboxMs?: number
  /** How long an ended saga keeps its input, results and history. Its key is kept for good. Default seven days. */
  sagasMs?: number
  /** How long a participant remembers its answers, and so the oldest command that it will run. Default 30 days. */
  answersMs?: number
  /** How often to look for old rows. Default one minute. */
  everyMs?: number
}

const DAY_MS = 86_400_000
export const DEFAULT_ANSWERS_MS = 30 * DAY_MS
const BATCH_SIZE = 2000
const LEASE_MS = 10_000

function sentEvents(source: string, keepMs: number): Chore {
  const old = (now: number): { source: string; sent_at: { lt: number } } => ({ source, sent_at: { lt: now - keepMs } })
  return {
    isDue: async (rows, now) =>
      (await rows.find(outbox, { where: old(now), orderBy: ['sent_at'], limit: 1 })).length > 0,
    run: (rows, now, limit) => rows.remove(outbox, old(now), limit),
  }
}

function inboxRows(consumer: string, keepMs: number): Chore {
  return {
    async isDue(rows, now) {
      const where = { consumer, seen_at: { lt: now - keepMs } }
      return (await rows.find(inbox, { where, orderBy: ['seen_at'], limit: 1 })).length > 0
    },
    run: (rows, now, limit) => forget(rows, consumer, now - keepMs, limit),
  }
}

/** Removes a service's old rows in small batches, in one of its instances at a time. */
export function startCleanUp<Tx>(runtime: Runtime<Tx>, consumers: readonly string[], options: CleanUpOptions): Running {
  const { name, store, environment, monitor } = runtime
  const { sentMs = DAY_MS, inboxMs = 7 * DAY_MS, everyMs = 60_000 } = options
  const chores = [sentEvents(name, sentMs), ...consumers.map((consumer) => inboxRows(consumer, inboxMs))]
  chores.push(
    endedSagas(name, options.sagasMs ?? 7 * DAY_MS),
    oldAnswers(name, options.answersMs ?? DEFAULT_ANSWERS_MS),
  )
  const lease = new Lease(store.rows(), `clean-up ${name}`, LEASE_MS, () => environment.now())
  /** A pass keeps the time at which it began, so that it ends although rows go on ageing. */
  let passTime: number | undefined

  const step = async (): Promise<number | undefined> => {
    const startedAt = environment.now()
    const now = passTime ?? startedAt
    passTime = undefined
    for (const chore of chores) {
      const fence = (await chore.isDue(store.rows(), now)) && (await lease.hold())
      if (!fence) continue
      passTime = now
      try {
        await runtime.transaction(async (tx) => {
          await pinLease(store.rows(tx), fence)
          await chore.run(store.rows(tx), now, BATCH_SIZE)
        })
      } catch (error) {
        if (!hasCode(error, 'LEASE_LOST', 'TRANSACTION_CONFLICT')) throw error
        lease.doubt()
      }
    }
    // Resting for as long as a batch took leaves the database mostly to the service.
    if (passTime !== undefined) return environment.now() - startedAt
    await lease.release()
    return undefined
  }
  return monitor.loop({ name: 'clean-up', pollMs: everyMs, step })
}
