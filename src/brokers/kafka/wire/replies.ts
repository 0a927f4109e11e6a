import { groupBy } from '../../../support/group-by.js'

/** What a partition's leader or a group's coordinator says of some partitions. */
interface ByPartition<Fields> {
  responses: { topic: string; partitions: Fields[] }[]
}

interface Answer {
  partition: number
  errorCode: number
}

export interface OffsetAnswer extends Answer {
  offset: string
}

export interface Endpoint {
  readonly host: string
  readonly port: number
}

/** The requests that kafkajs encodes for us, and the fields of their replies that we read. */
export interface Replies {
  Metadata: {
    brokers: (Endpoint & { nodeId: number })[]
    topicMetadata: {
      topic: string
      topicErrorCode: number
      isInternal: boolean
      partitionMetadata: { partitionId: number; leader: number }[]
    }[]
  }
  ListOffsets: ByPartition<OffsetAnswer>
  GroupCoordinator: { errorCode: number; coordinator: Endpoint }
  JoinGroup: {
    errorCode: number
    generationId: number
    leaderId: string
    memberId: string
    members: { memberId: string; memberMetadata: Buffer }[]
  }
  SyncGroup: { errorCode: number; memberAssignment: Buffer }
  Heartbeat: { errorCode: number }
  LeaveGroup: { errorCode: number }
  OffsetFetch: ByPartition<OffsetAnswer> & { errorCode: number }
  OffsetCommit: ByPartition<Answer>
}

export interface TopicPartition {
  readonly topic: string
  readonly partition: number
}

/** Names a partition as Kafka's own logs do. */
export function nameOf({ topic, partition }: TopicPartition): string {
  return `${topic}-${partition}`
}

/** Nests partitions under their topics, as requests list them. */
export function byTopic<Item extends TopicPartition>(items: readonly Item[]): { topic: string; partitions: Item[] }[] {
  const topics = groupBy(items, ({ topic }) => topic)
  return Array.from(topics, ([topic, partitions]) => ({ topic, partitions }))
}

/** Lists a reply's partitions, each with its topic. */
export function partitionsOf<Fields extends Answer>(reply: ByPartition<Fields>): (Fields & { topic: string })[] {
  return reply.responses.flatMap(({ topic, partitions }) => partitions.map((fields) => ({ ...fields, topic })))
}
