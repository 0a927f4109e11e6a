import { once } from 'node:events'
import { join } from 'node:path'
import { Redis } from 'ioredis'
import { Kafka, logLevel } from 'kafkajs'
import { expect, onTestFinished } from 'vitest'
import type { Broker, Delivery, Message, SubscribeOptions } from '../../src/brokers/broker.js'
import { available, freshName, sharedServer, startProxy, startServer } from '../rig/index.js'
import { tempFolder } from '../support/cli.js'
import { type BrokerKind, openBroker } from './open.js'

export const networkKinds: BrokerKind[] = []
for (const kind of ['kafka', 'redis'] as const) if (await available(kind)) networkKinds.push(kind)
export const brokerKinds: BrokerKind[] = ['local', ...networkKinds]

/** Where to open a broker of this kind. */
export async function addressOf(kind: BrokerKind) {
  if (kind !== 'local') return sharedServer(kind)
  return join(tempFolder(), 'broker.db')
}

// Each of these is cleaned up when the test ends.

export function open(kind: BrokerKind, address: string, options = {}) {
  const broker = openBroker(kind, address, options)
  onTestFinished(() => broker.close())
  return broker
}

export async function proxyTo(...args: Parameters<typeof startProxy>) {
  const proxy = await startProxy(...args)
  onTestFinished(() => proxy.close())
  return proxy
}

export async function ownServer(...args: Parameters<typeof startServer>) {
  const server = await startServer(...args)
  onTestFinished(() => server.remove())
  return server
}

export function redisClient(url: string) {
  const client = new Redis(url)
  onTestFinished(() => client.disconnect())
  return client
}

export const kafkaClient = (address: string, options = {}) =>
  new Kafka({ brokers: [address], logLevel: logLevel.NOTHING, connectionTimeout: 20_000, ...options })

export async function kafkaAdmin(address: string) {
  const admin = kafkaClient(address).admin()
  await admin.connect()
  onTestFinished(() => admin.disconnect())
  return admin
}

export async function createTopic(address: string, partitions: number, config = {}, topic = freshName()) {
  const admin = await kafkaAdmin(address)
  const configEntries = Object.entries(config).map(([name, value]) => ({ name, value: String(value) }))
  await admin.createTopics({ waitForLeaders: false, topics: [{ topic, numPartitions: partitions, configEntries }] })
  await expect.poll(() => admin.fetchTopicOffsets(topic), { timeout: 60_000 }).toHaveLength(partitions)
  return topic
}

export const textOf = ({ value }: Delivery) => (value === null ? null : Buffer.from(value).toString())

/** Messages whose values count up from `from`, dealt over some keys. */
export function numbered(topic: string, count: number, { from = 0, keys = 24, padding = 0 } = {}): Message[] {
  return Array.from({ length: count }, (_, index) => ({
    topic,
    key: `key-${(from + index) % keys}`,
    value: String(from + index).padEnd(padding),
    headers: {},
  }))
}

/** Each key's values, in the order in which each first appears. */
export function firstByKey(items: readonly (Message | Delivery)[]) {
  const keys = new Map<string | null, Set<number>>()
  for (const item of items) keys.set(item.key, (keys.get(item.key) ?? new Set()).add(Number(textOf(item as Delivery))))
  return Object.fromEntries(Array.from(keys, ([key, values]) => [key, [...values]]))
}

export const distinct = (deliveries: readonly Delivery[]) => new Set(deliveries.map(textOf)).size

/** Subscribes, and records the batches for which `onBatch` resolved, and all else that the broker said. */
export function listen(broker: Broker, group: string, topics: string[], onBatch?: SubscribeOptions['onBatch']) {
  const heard = {
    deliveries: [] as Delivery[],
    errors: [] as Error[],
    losses: [] as Error[],
    health: undefined as string | undefined,
    stop: () => subscription.stop(),
  }
  const subscription = broker.subscribe({
    group,
    topics,
    async onBatch(deliveries, signal) {
      await onBatch?.(deliveries, signal)
      for (const delivery of deliveries) heard.deliveries.push(delivery)
    },
    onHealth(error) {
      heard.health = error?.message ?? 'healthy'
      if (error) heard.errors.push(error)
    },
    onLoss: (error) => heard.losses.push(error),
  })
  onTestFinished(heard.stop)
  return heard
}

/** Reads a topic from its start until `count` different values have come. */
export async function readAll(broker: Broker, topic: string, count: number) {
  const deliveries: Delivery[] = []
  const seen = new Set()
  for await (const batch of broker.tail(topic, 'earliest', AbortSignal.timeout(60_000))) {
    for (const delivery of batch) {
      deliveries.push(delivery)
      seen.add(textOf(delivery))
    }
    if (seen.size >= count) break
  }
  return deliveries
}

/** Something for a handler to wait at, until the test opens it or the handler is told to stop. */
export function gate() {
  const opened = new AbortController()
  const state = {
    arrivals: 0,
    open: () => opened.abort(),
    async pass(signal?: AbortSignal) {
      state.arrivals++
      const either = signal ? AbortSignal.any([opened.signal, signal]) : opened.signal
      if (!either.aborted) await once(either, 'abort')
      signal?.throwIfAborted()
    },
  }
  return state
}

/** Frees what a large test took on a shared server. */
export async function removeTopic(kind: BrokerKind, address: string, topic: string) {
  if (kind === 'redis') {
    const client = new Redis(address)
    await client.unlink(await client.keys(`*:${topic}:*`))
    return client.disconnect()
  }
  const admin = kafkaClient(address).admin()
  await admin.connect()
  await admin.deleteTopics({ topics: [topic] }).finally(() => admin.disconnect())
}
