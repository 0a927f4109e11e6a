import type { Fence, NewEvent, UnsentOptions } from '../store.js'
import type { OutboxRow } from '../tables.js'
import type { Connection } from './connection.js'

type Raw = [number, string, string, string | null, number | null, string, number, string | null, string]

export function append(connection: Connection, events: readonly NewEvent[]): void {
  const next = connection
    .prepare<number>(
      `INSERT INTO eventseal_counters (source, topic, key, sequence) VALUES (?, ?, ?, 1)
       ON CONFLICT DO UPDATE SET sequence = sequence + 1 RETURNING sequence`,
    )
    .pluck()
  const insert = connection.prepare(
    `INSERT INTO eventseal_outbox (id, source, topic, key, sequence, type, time, headers, payload)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
  )
  for (const { id, source, topic, key, type, time, headers, payload } of events) {
    const sequence = key === null ? null : next.get(source, topic, key)
    insert.run(id, source, topic, key, sequence, type, time, headers, payload)
  }
}

export function unsent(connection: Connection, source: string, { limit, maxBytes, skip }: UnsentOptions): OutboxRow[] {
  // A bare parameter as the limit would have SQLite plan the statement again for each call.
  const select = connection
    .prepare<Raw>(
      `SELECT position, id, topic, key, sequence, type, time, headers, payload
       FROM eventseal_outbox INDEXED BY eventseal_outbox_unsent
       WHERE source = ? AND sent_at IS NULL AND position NOT IN (SELECT value FROM json_each(?))
       ORDER BY position LIMIT ? + 0`,
    )
    .raw()
    .safeIntegers(false)
  const rows: OutboxRow[] = []
  let bytes = 0
  for (const raw of select.iterate(source, JSON.stringify(skip), limit)) {
    const [position, id, topic, key, sequence, type, time, headers, payload] = raw
    rows.push({ position, id, source, topic, key, sequence, type, time, headers, payload, sent_at: null })
    bytes += payload.length
    if (bytes >= maxBytes) break
  }
  return rows
}

export function markSent(connection: Connection, positions: readonly number[], at: number, fence: Fence): boolean {
  const holds = connection.prepare('SELECT 1 FROM eventseal_leases WHERE name = ? AND token = ?')
  if (!holds.get(fence.name, fence.token)) return false
  connection
    .prepare('UPDATE eventseal_outbox SET sent_at = ? WHERE position IN (SELECT value FROM json_each(?))')
    .run(at, JSON.stringify(positions))
  return true
}
