export { type LocalBrokerOptions, localBroker } from './brokers/local/broker.js'
export { sqliteStore } from './stores/sqlite/store.js'
