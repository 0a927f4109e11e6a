import { systemEnvironment } from '../../support/environment.js'
import { checkKnown } from '../../support/settings.js'
import type { Broker, Delivery } from '../broker.js'
import { checkCounts } from '../limits.js'
import { merge } from '../reading/merge.js'
import { type Connection, connector } from './connection.js'
import { Fetcher, toPosition } from './fetcher.js'
import { Keys } from './keys.js'
import { Producer } from './producer.js'
import { RedisReceipt } from './receipt.js'
import type { Settings } from './settings.js'
import { RedisSubscription } from './subscription.js'

export interface RedisBrokerOptions {
  /** Streams for each new topic, and so the most instances that can share one. A topic keeps the number that it began with. Default 8. */
  shards?: number
  /** How long a message is kept once every group of its topic has read it. Default one day. */
  retentionMs?: number
  /** How long a dead or frozen consumer keeps its shards. Default 6,000. */
  sessionTimeoutMs?: number
  /** Default 1,000,000. */
  maxMessageBytes?: number
  /** Starts the name of every key. Default `eventseal:`. */
  prefix?: string
  /** Options for ioredis, such as `tls` or `sentinels`. Those for queueing and reconnecting have no effect. */
  client?: object
}

async function recordedShards(connection: Connection, keys: Keys, topic: string): Promise<number> {
  return Number(await connection.use(`the topic "${topic}"`, (client) => client.hget(keys.topics, topic)))
}

async function* tail(
  settings: Settings,
  topic: string,
  from: 'earliest' | 'latest',
  signal: AbortSignal,
): AsyncGenerator<readonly Delivery[]> {
  const connection = settings.connect()
  const fetcher = new Fetcher(connection, settings)
  try {
    let shards = await recordedShards(connection, settings.keys, topic)
    const atEnd = shards > 0 && from === 'latest'
    while (shards === 0 && !signal.aborted) {
      await systemEnvironment.sleep(250, signal)
      shards = await recordedShards(connection, settings.keys, topic)
    }
    const partitions = await Promise.all(
      settings.keys.streams(topic, shards).map(async (stream, shard) => {
        const position = atEnd
          ? toPosition(await connection.run(`the topic "${topic}"`, 'end', [stream], []))
          : { id: '0-0', count: 0 }
        return (reading: AbortSignal) => fetcher.read({ topic, shard }, position, reading, () => {})
      }),
    )
    yield* merge(partitions, signal)
  } finally {
    fetcher.close()
    connection.close()
  }
}

/**
 * Redis Streams, on Redis 7 or later. What Redis loses in a crash or failover, the relay sends again from the outbox.
 *
 * @throws {EventsealError} at once, `OPTION_INVALID` for a malformed URL or option, and `DRIVER_MISSING` without ioredis.
 */
export function redisBroker(url: string, options: RedisBrokerOptions = {}): Broker {
  const { shards = 8, retentionMs = 86_400_000, sessionTimeoutMs = 6000, maxMessageBytes = 1_000_000 } = options
  const counts = { shards, retentionMs, sessionTimeoutMs, maxMessageBytes }
  checkKnown('redisBroker', options, [...Object.keys(counts), 'prefix', 'client'])
  checkCounts('redisBroker', counts)
  const keys = new Keys(options.prefix ?? 'eventseal:')
  const settings: Settings = { ...counts, keys, connect: connector(url, options.client ?? {}) }
  let connection = settings.connect()
  let producer = new Producer(connection, settings)

  return {
    maxMessageBytes,
    send: (messages, receipt?: RedisReceipt) => producer.send(messages, receipt),
    openReceipt: (id) => RedisReceipt.open(() => connection, keys.receipt(id)),
    subscribe: (subscription) => new RedisSubscription(settings, subscription),
    tail: (topic, from, signal) => tail(settings, topic, from, signal),
    async checkDurability() {
      const info = await connection.use('its persistence settings', (client) => client.info('persistence'))
      if (!info.includes('aof_enabled:0')) return undefined
      return 'Redis has no append-only file. After a crash, only events still in the outbox can be sent again. Set appendonly yes'
    },
    topics: () => connection.use('the list of topics', (client) => client.hkeys(keys.topics)),
    async lag(group, topics) {
      const lags = await Promise.all(
        topics.map(async (topic) => {
          const streams = keys.streams(topic, await recordedShards(connection, keys, topic))
          return connection.run<number>(`the topic "${topic}"`, 'lag', streams, [group])
        }),
      )
      return lags.reduce((sum, lag) => sum + lag, 0)
    },
    async close() {
      connection.close()
      connection = settings.connect()
      producer = new Producer(connection, settings)
    },
  }
}
