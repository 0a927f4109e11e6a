/// <reference path="./untyped.d.ts" />
import protocol from 'kafkajs/src/protocol/requests/index.js'
import type { Connection } from './connection.js'
import { integer, text } from './primitives.js'
import { byTopic, nameOf, type TopicPartition } from './replies.js'

const PRODUCE = protocol.requests.Produce.protocol({ version: 7 })({ topicData: [] })
const ALL_IN_SYNC_REPLICAS = -1

/** Sends one encoded batch for each partition, and resolves to their error codes by the partitions' names. */
export async function produce(
  connection: Connection,
  batches: readonly (TopicPartition & { bytes: Buffer })[],
  timeoutMs: number,
): Promise<Map<string, number>> {
  const topics = byTopic(batches)
  const noTransaction = integer(2, -1)
  const parts = [noTransaction, integer(2, ALL_IN_SYNC_REPLICAS), integer(4, timeoutMs), integer(4, topics.length)]
  for (const { topic, partitions } of topics) {
    parts.push(...text(topic), integer(4, partitions.length))
    for (const { partition, bytes } of partitions) parts.push(integer(4, partition), integer(4, bytes.length), bytes)
  }
  const reply = (await connection.exchangeEncoded(PRODUCE, parts)) as {
    topics: { topicName: string; partitions: { partition: number; errorCode: number }[] }[]
  }
  return new Map(
    reply.topics.flatMap(({ topicName: topic, partitions }) =>
      partitions.map(({ partition, errorCode }) => [nameOf({ topic, partition }), errorCode] as const),
    ),
  )
}
