export { type RedisBrokerOptions, redisBroker } from './brokers/redis/broker.js'
