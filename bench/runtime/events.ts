import type { Faults } from './measure.js'
import type { Site } from './site.js'
import { clock } from './workers/load.js'
import { linesFor } from './workers/orders.js'

export interface Backlog {
  readonly count: number
  readonly bytes: number
  readonly keys: number
  readonly perTransaction: number
}

const HEADERS = 7
const QUIET_MS = 3000

/**
 * Commits the events that `nthOrder` would give, from inside the database, because that is many times quicker.
 * `insert` selects from the columns id, key, version, time and payload.
 */
export async function fill({ sql }: Site, insert: string, backlog: Backlog): Promise<void> {
  const { count, bytes, keys, perTransaction } = backlog
  await sql.query('SET synchronous_commit = off')
  await sql.query(`DO $$ BEGIN FOR start IN 0..${count - 1} BY ${perTransaction} LOOP
    ${insert} FROM (
      SELECT gen_random_uuid() AS id, key, version, now() AS time,
        '{"orderId":"' || key || '","version":' || version || ',"lines":${JSON.stringify(linesFor(bytes))}}' AS payload
      FROM generate_series(start, least(start + ${perTransaction}, ${count}) - 1) n,
        LATERAL (SELECT 'order-' || n % ${keys} AS key, n / ${keys} + 1 AS version) AS nth
    ) AS event;
    COMMIT;
  END LOOP; END $$`)
}

/** How many messages the topic has. */
export function sent({ broker, place }: Site): Promise<number> {
  return broker.lag('nobody', [place.topic])
}

/** Reads the topic until it has seen `count` events or falls quiet. Gives the moment at which each one came. */
export async function readTopic(
  { broker, place }: Site,
  { count, keys }: Pick<Backlog, 'count' | 'keys'>,
): Promise<Faults & { arrivals: Float64Array }> {
  const arrivals = new Float64Array(count)
  const versions = new Int32Array(keys)
  const ended = new AbortController()
  const quiet = setTimeout(() => ended.abort(), QUIET_MS)
  let lost = count
  let misordered = 0
  for await (const deliveries of broker.tail(place.topic, 'earliest', ended.signal)) {
    const now = clock()
    for (const { key, value, headers } of deliveries) {
      const text = Buffer.from(value ?? '').toString()
      const keyNumber = Number(key?.slice('order-'.length))
      const version = Number(/"version":(\d+)/.exec(text)?.[1])
      if (!text.includes(`"${key}"`) || !text.endsWith('}') || Object.keys(headers).length !== HEADERS) {
        throw new Error(`A message is not as it was written. Its headers are ${Object.keys(headers)}`)
      }
      if (version <= Number(versions[keyNumber])) misordered++
      else versions[keyNumber] = version
      const n = (version - 1) * keys + keyNumber
      if (arrivals[n] === 0) lost--
      arrivals[n] ||= now
    }
    if (lost === 0) ended.abort()
    if (deliveries.length > 0) quiet.refresh()
  }
  clearTimeout(quiet)
  return { lost, misordered, arrivals }
}

/** How many writes the `orders` table has had. */
export async function applied({ sql }: Site): Promise<number> {
  return Number((await sql.query('SELECT sum(applied) FROM orders')).rows[0].sum)
}

export async function faultsInOrders(site: Site, count: number): Promise<Faults> {
  const { rows } = await site.sql.query('SELECT sum(misordered) FROM orders')
  return { lost: Math.max(0, count - (await applied(site))), misordered: Number(rows[0].sum) }
}
