export { type KafkaBrokerOptions, kafkaBroker } from './brokers/kafka/broker.js'
