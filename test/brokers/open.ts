import { kafkaBroker } from 'eventseal/kafka'
import { redisBroker } from 'eventseal/redis'
import { localBroker } from 'eventseal/sqlite'

const openers = {
  local: localBroker,
  redis: redisBroker,
  kafka: (address: string, options: object) => kafkaBroker({ brokers: [address], ...options }),
}

export type BrokerKind = keyof typeof openers

export const openBroker = (kind: BrokerKind, address: string, options = {}) => openers[kind](address, options)
