import { randomUUID } from 'node:crypto'
import pg from 'pg'
import library from 'pg-transactional-outbox'
import { kafkaAt, kafkaSender } from '../../runtime/workers/kafkajs.js'
import { headersOf, updateOrder } from '../../runtime/workers/orders.js'
import { commit, withLoads } from '../../runtime/workers/outbox.js'

const { DatabaseSetup } = library
const logger = library.getDisabledLogger()

// Its defaults are several times slower than these.
const POLLING = {
  throughput: { nextMessagesBatchSize: 50, nextMessagesLockInMs: 200, nextMessagesPollingIntervalInMs: 10 },
  latency: { nextMessagesBatchSize: 10, nextMessagesLockInMs: 100, nextMessagesPollingIntervalInMs: 10 },
}
const REPLICATION_LANES = 32

/** `listener` is 'polling' or 'replication'; `box` is 'outbox' or 'inbox'. */
export default async function peer({
  database,
  broker,
  topic,
  poolSize,
  listener,
  box = 'outbox',
  goal = 'throughput',
}) {
  const pool = new pg.Pool({ connectionString: database, max: poolSize })
  const polls = listener === 'polling'
  const inHand = polls ? POLLING[goal].nextMessagesBatchSize : REPLICATION_LANES
  const table = { outboxOrInbox: box, schema: 'public', table: box, listenerRole: 'postgres' }
  await pool.query(DatabaseSetup.dropAndCreateTable(table))
  if (polls) {
    await pool.query(DatabaseSetup.createPollingFunction({ ...table, nextMessagesName: 'next_messages' }))
    await pool.query(DatabaseSetup.setupPollingIndexes(table))
  } else {
    await pool.query(DatabaseSetup.setupReplicationCore({ ...table, publication: topic }))
    await pool.query("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", [topic])
  }

  const config = {
    outboxOrInbox: box,
    dbListenerConfig: { connectionString: database },
    dbHandlerConfig: { connectionString: database, max: inHand },
    settings: {
      dbSchema: 'public',
      dbTable: box,
      // With a short lock, its poller and handlers collide, and each collision counts as an attempt.
      maxAttempts: 1000,
      enableMaxAttemptsProtection: box === 'inbox',
      enablePoisonousMessageProtection: false,
      dbPublication: topic,
      dbReplicationSlot: topic,
      nextMessagesFunctionName: 'next_messages',
      ...POLLING[goal],
    },
  }
  const storeMessage = library.initializeMessageStorage(config, logger)
  const segmentOf = (key) => (polls ? key : String(Number(key.slice('order-'.length)) % REPLICATION_LANES))
  const store = (client, id, order) => {
    const about = { aggregateType: 'order', aggregateId: order.orderId, messageType: 'OrderChanged' }
    return storeMessage({ id, ...about, segment: segmentOf(order.orderId), payload: order }, client)
  }

  async function listen(handle) {
    if (polls) {
      // Not in its set-up script, but its polling query gains much from it.
      await pool.query(
        `CREATE INDEX ON ${box} (segment, created_at) WHERE processed_at IS NULL AND abandoned_at IS NULL`,
      )
      const batchSizeStrategy = async () => inHand
      library.initializePollingMessageListener(config, { handle }, logger, { batchSizeStrategy })
    } else {
      const concurrencyStrategy = library.createReplicationSegmentMutexConcurrencyController()
      library.initializeReplicationMessageListener(config, { handle }, logger, { concurrencyStrategy })
    }
  }

  return withLoads({
    backlogSql: () => `
      INSERT INTO outbox (id, aggregate_type, aggregate_id, message_type, segment, payload)
      SELECT id, 'order', key, 'OrderChanged', ${polls ? 'key' : `substr(key, 7)::int % ${REPLICATION_LANES}`}, payload::jsonb`,
    write: (order, work) =>
      commit(pool, async (client) => {
        await work(client)
        await store(client, randomUUID(), order)
      }),
    async relay() {
      const send = await kafkaSender(broker, topic)
      await listen(async ({ id, aggregateId, createdAt, payload }) => {
        const headers = headersOf({ id, time: createdAt, sequence: payload.version })
        await send([{ key: aggregateId, value: JSON.stringify(payload), headers }])
      })
    },
    async consume() {
      await listen(({ payload }, client) => updateOrder(client, payload))
      const consumer = kafkaAt(broker).consumer({ groupId: topic, maxBytesPerPartition: 1 << 16 })
      await consumer.subscribe({ topic, fromBeginning: true })
      await consumer.run({
        eachBatch: ({ batch }) =>
          commit(pool, async (client) => {
            for (const { headers, value } of batch.messages)
              await store(client, String(headers.ce_id), JSON.parse(value))
          }),
      })
    },
  })
}
