import type { KafkaConfig } from 'kafkajs'
import { checkKnown } from '../../support/settings.js'
import type { Broker } from '../broker.js'
import { checkCounts } from '../limits.js'
import { parseAddresses } from './addresses.js'
import { Cluster } from './cluster.js'
import { KafkaSubscription } from './group/subscription.js'
import { lag } from './offsets.js'
import { patiently } from './patience.js'
import { Producer } from './producer.js'
import { tail } from './tail.js'

/** kafkajs's options. `retry` and `enforceRequestTimeout` have no effect: outages are waited out, and requests always time out. */
export interface KafkaBrokerOptions extends KafkaConfig {
  /** How long a dead or frozen consumer keeps its partitions. Default 6,000, the least that Kafka allows by default. */
  sessionTimeoutMs?: number
  /** Default 1,000,000, which is within Kafka's default. Keep it below your topics' `max.message.bytes`. */
  maxMessageBytes?: number
}

const OPTIONS = [
  'brokers',
  'ssl',
  'sasl',
  'clientId',
  'sessionTimeoutMs',
  'maxMessageBytes',
  'connectionTimeout',
  'authenticationTimeout',
  'reauthenticationThreshold',
  'requestTimeout',
  'enforceRequestTimeout',
  'retry',
  'socketFactory',
  'logLevel',
  'logCreator',
] satisfies (keyof KafkaBrokerOptions)[]

function checkTopic(topic: string): string | undefined {
  if (/^(?!\.\.?$)[\w.-]{1,249}$/.test(topic)) return undefined
  return 'a Kafka topic\'s name is 1 to 249 ASCII letters, digits, ".", "_" and "-"'
}

/**
 * Apache Kafka 2.1 or later. A send waits for every in-sync replica, and keys go where Java's client would put them.
 *
 * @throws {EventsealError} `OPTION_INVALID` at once for a malformed option. It connects on first use.
 */
export function kafkaBroker(options: KafkaBrokerOptions): Broker {
  checkKnown('kafkaBroker', options, OPTIONS)
  const { sessionTimeoutMs = 6000, maxMessageBytes = 1_000_000, ...rest } = options
  const { clientId = 'eventseal', connectionTimeout = 5000, requestTimeout = 15_000 } = rest
  checkCounts('kafkaBroker', { sessionTimeoutMs, maxMessageBytes, connectionTimeout, requestTimeout })
  if (typeof rest.brokers !== 'function') parseAddresses(rest.brokers)

  const connect = (): Cluster => new Cluster({ ...rest, clientId, connectionTimeout, requestTimeout })
  let cluster = connect()
  let producer = new Producer(cluster, requestTimeout)

  return {
    maxMessageBytes,
    checkTopic,
    send: (messages) => producer.send(messages),
    subscribe: (subscription) => new KafkaSubscription(connect(), subscription, sessionTimeoutMs),
    tail: (topic, from, signal) => tail(connect(), topic, from, signal),
    topics: () => cluster.topicNames(),
    lag: (group, topics) => patiently(() => lag(cluster, group, topics)),
    async close() {
      cluster.close()
      cluster = connect()
      producer = new Producer(cluster, requestTimeout)
    },
  }
}
