// The service's side of a Debezium outbox: it only writes. The columns are those that the outbox router expects.
import { randomUUID } from 'node:crypto'
import pg from 'pg'
import { commit, withLoads } from '../../runtime/workers/outbox.js'

export default async function outbox({ database, topic, poolSize }) {
  const pool = new pg.Pool({ connectionString: database, max: poolSize })
  await pool.query(`
    CREATE TABLE outbox (id uuid PRIMARY KEY, aggregatetype text NOT NULL, aggregateid text NOT NULL, type text NOT NULL,
      sequence int NOT NULL, time timestamptz NOT NULL DEFAULT now(), payload text NOT NULL,
      source text NOT NULL DEFAULT 'orders', specversion text NOT NULL DEFAULT '1.0',
      contenttype text NOT NULL DEFAULT 'application/json');
    CREATE PUBLICATION ${topic} FOR TABLE outbox WITH (publish = 'insert')`)
  await pool.query("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", [topic])
  const insert = 'INSERT INTO outbox (id, aggregatetype, aggregateid, type, sequence, payload)'
  return withLoads({
    backlogSql: () => `${insert} SELECT id, '${topic}', key, 'OrderChanged', version, payload`,
    write: (order, work) =>
      commit(pool, async (client) => {
        await work(client)
        const values = [randomUUID(), topic, order.orderId, order.version, JSON.stringify(order)]
        await client.query(`${insert} VALUES ($1, $2, $3, 'OrderChanged', $4, $5)`, values)
      }),
  })
}
