// The work that every contender is given.

export const KEYS = 1000

/** Order lines that bring an event's JSON to about `bytes`. */
export function linesFor(bytes) {
  const line = (n) => ({ sku: `sku-${10_000 + ((n * 7919) % 90_000)}`, quantity: 1 + (n % 9), price: 1000 + (n % 899) })
  return Array.from({ length: Math.round((bytes - 50) / 46) }, (_, n) => line(n))
}

const usualLines = linesFor(500)

/** The nth event. Keys take turns, and each key's versions count up from 1, so a reader can check the order. */
export function nthOrder(n, keys = KEYS) {
  return { orderId: `order-${n % keys}`, version: Math.floor(n / keys) + 1, lines: usualLines }
}

/** The headers that eventseal sends, for the peers to send too. */
export function headersOf({ id, time, sequence }) {
  return {
    'content-type': 'application/json',
    ce_specversion: '1.0',
    ce_id: id,
    ce_source: 'orders',
    ce_type: 'OrderChanged',
    ce_time: time,
    ce_keysequence: String(sequence),
  }
}

export const CREATE_ORDERS = `
  CREATE TABLE orders (id text PRIMARY KEY, version int NOT NULL, applied int NOT NULL, misordered int NOT NULL)
    WITH (fillfactor = 50);
  INSERT INTO orders SELECT 'order-' || n, 0, 0, 0 FROM generate_series(0, ${KEYS - 1}) n`

/** The business write: one prepared statement, which also counts events that come twice or out of order. */
export function updateOrder(client, { orderId, version }) {
  return client.query({
    name: 'update-order',
    text: `UPDATE orders SET version = $2, applied = applied + 1, misordered = misordered + ($2 <= version)::int
      WHERE id = $1`,
    values: [orderId, version],
  })
}
