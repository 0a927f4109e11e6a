import { connect } from 'node:net'
import { Kafka, logLevel, Partitioners } from 'kafkajs'

/** The peers' Kafka client, with Nagle's algorithm off. */
export function kafkaAt(address) {
  const socketFactory = ({ host, port, onConnect }) => connect({ host, port, noDelay: true }, onConnect)
  return new Kafka({ brokers: [address], logLevel: logLevel.ERROR, socketFactory })
}

/** Gives a function that sends messages and waits for every in-sync replica. */
export async function kafkaSender(address, topic) {
  const producer = kafkaAt(address).producer({ createPartitioner: Partitioners.DefaultPartitioner })
  await producer.connect()
  return (messages) => producer.send({ topic, acks: -1, messages })
}
