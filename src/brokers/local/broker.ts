import { systemEnvironment } from '../../support/environment.js'
import { checkKnown } from '../../support/settings.js'
import type { Broker } from '../broker.js'
import { checkCounts, refuseOversized } from '../limits.js'
import { Log } from './log.js'
import { POLL_MS, Reader } from './reader.js'

export interface LocalBrokerOptions {
  /** How long a message is kept once every group of its topic has read it. Default seven days. */
  retentionMs?: number
  /** How long a dead consumer keeps its topics. Default 5,000. */
  leaseMs?: number
  /** Default 1,000,000, which is within Kafka's default, so that an event which fits here also fits there. */
  maxMessageBytes?: number
}

/** A durable log in a SQLite file, which the processes of one machine can share. Each topic is one partition. */
export function localBroker(path: string, options: LocalBrokerOptions = {}): Broker {
  const { retentionMs = 7 * 86_400_000, leaseMs = 5000, maxMessageBytes = 1_000_000 } = options
  checkKnown('localBroker', options, ['leaseMs', 'retentionMs', 'maxMessageBytes'])
  checkCounts('localBroker', { leaseMs, maxMessageBytes })
  const log = new Log(path)
  const readers = new Set<Reader>()

  return {
    maxMessageBytes,
    async send(messages) {
      refuseOversized(messages, maxMessageBytes)
      await log.append(messages)
      for (const reader of readers) reader.wake()
    },
    subscribe(subscription) {
      const own = subscription.topics.map((topic) => new Reader(log, topic, subscription, { leaseMs, retentionMs }))
      for (const reader of own) readers.add(reader)
      return {
        async stop() {
          await Promise.all(own.map((reader) => reader.stop()))
          for (const reader of own) readers.delete(reader)
        },
      }
    },
    async *tail(topic, from, signal) {
      for (let offset = from === 'earliest' ? 0 : await log.end(); !signal.aborted; ) {
        const deliveries = await log.read(topic, offset)
        offset = Number(deliveries.at(-1)?.offset ?? offset)
        if (deliveries.length > 0) yield deliveries
        await systemEnvironment.sleep(deliveries.length > 0 ? 0 : POLL_MS, signal)
      }
    },
    topics: () => log.topics(),
    async lag(group, topics) {
      const lags = await Promise.all(topics.map((topic) => log.lag(group, topic)))
      return lags.reduce((sum, lag) => sum + lag, 0)
    },
    async close() {
      if (readers.size === 0) await log.close()
    },
  }
}
