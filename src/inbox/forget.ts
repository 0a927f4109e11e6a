import type { Rows } from '../stores/rows.js'
import { inbox } from '../stores/tables.js'
import { removeFromInbox } from './intake.js'
import { Marks, type Origin } from './marks.js'

/**
 * Replaces a consumer's oldest inbox rows from before `time` with marks, and gives how many. Run it in a transaction,
 * one process at a time.
 */
export async function forget(rows: Rows, consumer: string, time: number, limit: number): Promise<number> {
  const old = await rows.find(inbox, { where: { consumer, seen_at: { lt: time } }, orderBy: ['seen_at'], limit })
  const origins = old.flatMap(({ origin }): Origin[] => JSON.parse(origin))
  const streams = origins.map(([stream]) => stream)
  const forgotten = await Marks.read(rows, { consumer, kind: 'forgotten' }, streams)
  for (const origin of origins) forgotten.raise(origin)
  await forgotten.save(rows)
  await removeFromInbox(rows, old)
  return old.length
}
