import type { Cluster } from './cluster.js'
import { isRefusal, KafkaRefusal, throwIfRefused } from './wire/errors.js'
import { READ_COMMITTED } from './wire/fetch.js'
import { byTopic, nameOf, type OffsetAnswer, partitionsOf, type TopicPartition } from './wire/replies.js'

const TIMESTAMP_OF = { earliest: -2, latest: -1 }

/** A partition's first offset, or the one after its last committed message. */
export async function edgeOffset(
  cluster: Cluster,
  source: TopicPartition,
  edge: 'earliest' | 'latest',
): Promise<number> {
  try {
    const topics = byTopic([{ ...source, timestamp: TIMESTAMP_OF[edge] }])
    const leader = cluster.connection(await cluster.leader(source))
    const [answer] = partitionsOf(await leader.call('ListOffsets', { isolationLevel: READ_COMMITTED, topics }))
    throwIfRefused(answer?.errorCode ?? -1, `the partition ${nameOf(source)}`)
    return Number(answer?.offset)
  } catch (error) {
    cluster.forget(source.topic)
    throw error
  }
}

/** The next offset that the group will read, if it has stored one. */
export async function groupOffset(
  cluster: Cluster,
  group: string,
  source: TopicPartition,
): Promise<number | undefined> {
  const coordinator = cluster.connection(await cluster.coordinator(group))
  const reply = await coordinator.call('OffsetFetch', { groupId: group, topics: byTopic([source]) })
  throwIfRefused(reply.errorCode, `the group "${group}"`)
  const [answer] = partitionsOf<OffsetAnswer>(reply)
  throwIfRefused(answer?.errorCode ?? -1, `the partition ${nameOf(source)}`)
  return answer?.offset === '-1' ? undefined : Number(answer?.offset)
}

export async function lag(cluster: Cluster, group: string, topics: readonly string[]): Promise<number> {
  const partitions = [...(await cluster.describe(topics, false))].flatMap(([topic, leaders]) => {
    if (isRefusal(leaders, 'UNKNOWN_TOPIC_OR_PARTITION')) return []
    if (leaders instanceof KafkaRefusal) throw leaders
    return leaders.map((_, partition) => ({ topic, partition }))
  })
  const lags = await Promise.all(
    partitions.map(async (source) => {
      const [stored = 0, earliest, latest] = await Promise.all([
        groupOffset(cluster, group, source),
        edgeOffset(cluster, source, 'earliest'),
        edgeOffset(cluster, source, 'latest'),
      ])
      return Math.max(0, latest - Math.max(stored, earliest))
    }),
  )
  return lags.reduce((sum, each) => sum + each, 0)
}
