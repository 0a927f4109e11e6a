// The outbox that teams write for themselves. It keeps a key's order only while there is one relay.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import pg from 'pg'
import { kafkaSender } from '../../runtime/workers/kafkajs.js'
import { headersOf } from '../../runtime/workers/orders.js'
import { commit, withLoads } from '../../runtime/workers/outbox.js'

const POLL_MS = 5

/** Writes one stream, in the layout that eventseal's reader knows, so that one check serves both. */
async function redisSender(address, topic) {
  const redis = new (await import('ioredis')).Redis(address)
  await redis.hset('eventseal:topics', topic, 1)
  return (messages) => {
    const batch = redis.multi()
    for (const { key, headers, value } of messages) {
      batch.xadd(`eventseal:stream:${topic}:0`, '*', 'key', key, 'headers', JSON.stringify(headers), 'value', value)
    }
    return batch.exec()
  }
}

export default async function handWritten({ database, broker, topic, poolSize }) {
  const pool = new pg.Pool({ connectionString: database, max: poolSize })
  await pool.query(`
    CREATE TABLE outbox (position bigserial PRIMARY KEY, id uuid NOT NULL, key text NOT NULL, sequence int NOT NULL,
      time timestamptz NOT NULL DEFAULT now(), payload text NOT NULL, sent_at timestamptz);
    CREATE INDEX ON outbox (position) WHERE sent_at IS NULL`)

  async function relayForever(send) {
    for (let rows = []; ; ) {
      await commit(pool, async (client) => {
        const text = 'SELECT * FROM outbox WHERE sent_at IS NULL ORDER BY position LIMIT 100 FOR UPDATE SKIP LOCKED'
        rows = (await client.query(text)).rows
        if (rows.length === 0) return
        const headers = (row) => headersOf({ ...row, time: row.time.toISOString() })
        await send(rows.map((row) => ({ key: row.key, value: row.payload, headers: headers(row) })))
        const positions = rows.map((row) => row.position)
        await client.query('UPDATE outbox SET sent_at = now() WHERE position = ANY($1)', [positions])
      })
      if (rows.length === 0) await sleep(POLL_MS)
    }
  }

  return withLoads({
    backlogSql: () => 'INSERT INTO outbox (id, key, sequence, time, payload) SELECT id, key, version, time, payload',
    write: (order, work) =>
      commit(pool, async (client) => {
        await work(client)
        const values = [randomUUID(), order.orderId, order.version, JSON.stringify(order)]
        await client.query('INSERT INTO outbox (id, key, sequence, payload) VALUES ($1, $2, $3, $4)', values)
      }),
    async relay() {
      void relayForever(await (broker.startsWith('redis:') ? redisSender : kafkaSender)(broker, topic))
    },
  })
}
