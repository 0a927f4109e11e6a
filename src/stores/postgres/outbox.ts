import { noTransaction } from '../faults.js'
import { keyOf } from '../key-of.js'
import type { Fence, NewEvent, UnsentOptions } from '../store.js'
import { counters, leases, type OutboxRow } from '../tables.js'
import type { Start } from './floor.js'
import type { Schema } from './schema.js'
import type { Session, Sql } from './session.js'

/** Up to this many events are cheaper to append one by one than to plan a statement for. */
const FEW = 4
const GIVEN = ['id', 'source', 'topic', 'key', 'type', 'time', 'headers', 'payload'] as const
const READ = 'position, id, topic, key, sequence, type, time, headers, payload'
type ReadRow = [string, string, string, string | null, string | null, string, string, string | null, string]

/** Leaves every value as text, whatever parsers the user has given pg. */
const AS_TEXT: Sql['types'] = { getTypeParser: () => (text: string) => text }

/** Fails unless a transaction is open, and takes only the lock that an insert would. */
export function requireTransactionSql(schema: Schema): Sql {
  return { text: `LOCK TABLE ${schema.outbox} IN ROW EXCLUSIVE MODE` }
}

/** In both forms a position is drawn only once its key's counter is locked, which makes position order commit order. */
export function appendSql(schema: Schema, events: readonly NewEvent[]): Sql[] {
  if (events.length > FEW || !isInLockOrder(events)) return [appendManySql(schema, events)]
  const text = `CALL ${schema.appendProcedure}($1, $2, $3, $4, $5, $6, $7, $8)`
  return events.map((event) => ({ text, values: GIVEN.map((name) => event[name]) }))
}

function isInLockOrder(events: readonly NewEvent[]): boolean {
  if (events.length === 1) return true
  const locks = events.filter(({ key }) => key !== null).map((event) => keyOf(counters, event))
  return locks.every((lock, index) => lock >= (locks[index - 1] ?? lock))
}

/**
 * Appends in the user's transaction, where statements cannot share a round trip. It could end between a check and the
 * write, so the write checks for itself: only inside a transaction can an earlier statement have drawn its id.
 */
export async function appendChecked(run: Session, schema: Schema, events: readonly NewEvent[]): Promise<void> {
  const append = appendManySql(schema, events, 'WHERE txid_current_if_assigned() IS NOT NULL')
  if ((await run(append)).rowCount) return
  if (!(await run({ text: 'SELECT txid_current()::text' }, append)).rowCount) throw noTransaction()
}

function appendManySql(schema: Schema, events: readonly NewEvent[], condition = ''): Sql {
  return {
    text: `WITH given AS (
        SELECT *, count(*) OVER (PARTITION BY source, topic, key ORDER BY n DESC) - 1 AS later
        FROM unnest($1::text[], $2::text[] COLLATE "C", $3::text[] COLLATE "C", $4::text[] COLLATE "C", $5::text[],
          $6::bigint[], $7::text[], $8::text[]) WITH ORDINALITY AS given (${GIVEN.join(', ')}, n) ${condition}
      ), taken AS (
        INSERT INTO ${schema.counters} AS counter (source, topic, key, sequence)
        SELECT source, topic, key, count(*) FROM given WHERE key IS NOT NULL GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
        ON CONFLICT (source, topic, key) DO UPDATE SET sequence = counter.sequence + excluded.sequence
        RETURNING source, topic, key, sequence
      )
      INSERT INTO ${schema.outbox} (${GIVEN.join(', ')}, sequence)
      SELECT ${GIVEN.join(', ')}, sequence - later FROM given FULL JOIN taken USING (source, topic, key) ORDER BY n`,
    values: GIVEN.map((name) => arrayOf(events.map((event) => event[name]))),
  }
}

/** The source is given as a range: with `=`, the primary key could supply the order too, by way of every sent row. */
export function unsentSql(schema: Schema, source: string, start: Start, options: UnsentOptions): Sql {
  const { limit, maxBytes } = options
  const run = endsOfRun(options.skip)
  const skip = arrayOf(run ?? options.skip)
  return {
    text: `SELECT ${READ} FROM (
        SELECT *, sum(octet_length(payload)) OVER (ORDER BY source, position ROWS UNBOUNDED PRECEDING) AS bytes
        FROM ${schema.outbox}
        WHERE sent_at IS NULL AND source <= $1 AND (source, position) >= ($1, coalesce(
            (SELECT $2::bigint FROM ${schema.outbox} WHERE position = $6 AND id = $7), ${Number.MIN_SAFE_INTEGER}))
          AND position NOT ${run ? betweenEnds('$3') : 'IN (SELECT unnest($3::bigint[]))'}
        ORDER BY source, position LIMIT $4
      ) AS batch WHERE bytes - octet_length(payload) < $5::float8`,
    values: [source, start.position, skip, limit, maxBytes, start.anchor?.position, start.anchor?.id],
    rowMode: 'array',
    types: AS_TEXT,
  }
}

export function unsentRow(source: string, row: unknown): OutboxRow {
  const [position, id, topic, key, sequence, type, time, headers, payload] = row as ReadRow
  return {
    position: Number(position),
    id,
    source,
    topic,
    key,
    sequence: sequence === null ? null : Number(sequence),
    type,
    time: Number(time),
    headers,
    payload,
    sent_at: null,
  }
}

/** Gives one row if the lease is still held. The lease cannot change hands until the marks are committed. */
export function markSentSql(schema: Schema, positions: readonly number[], at: number, fence: Fence): Sql {
  const run = endsOfRun(positions)
  return {
    text: `WITH fence AS (
        SELECT token FROM ${schema.tableName(leases)} WHERE name = $3 AND token = $4 FOR SHARE
      ), marked AS (
        UPDATE ${schema.outbox} SET sent_at = $2
        WHERE position ${run ? betweenEnds('$1') : '= ANY($1::text::bigint[])'} AND EXISTS (SELECT FROM fence)
      )
      SELECT token FROM fence`,
    values: [arrayOf(run ?? positions), at, fence.name, fence.token],
  }
}

/** The first and last of positions that count up with no gap, as most of a backlog's do. A range is cheaper than a list. */
function endsOfRun(positions: readonly number[]): number[] | undefined {
  const [first] = positions
  if (first === undefined || positions.some((position, index) => position !== first + index)) return undefined
  return [first, first + positions.length - 1]
}

function betweenEnds(parameter: string): string {
  return `BETWEEN (${parameter}::bigint[])[1] AND (${parameter}::bigint[])[2]`
}

function arrayOf(values: readonly (string | number | null)[]): string {
  const elements = values.map((value) =>
    typeof value === 'string' ? `"${value.replace(/["\\]/g, '\\$&')}"` : (value ?? 'NULL'),
  )
  return `{${elements.join()}}`
}
