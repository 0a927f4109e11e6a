import { expect, test } from 'vitest'
import { freePort, freshName, startable } from '../rig/index.js'
import { distinct, firstByKey, kafkaAdmin, listen, numbered, open, ownServer, textOf } from './support.js'

const onCluster = test.skipIf(!(await startable('kafka')))

async function twoNodes() {
  const settings = {
    'controller.quorum.voters': `1@127.0.0.1:${await freePort()}`,
    'broker.session.timeout.ms': 4000,
    'broker.heartbeat.interval.ms': 500,
  }
  const nodes = await Promise.all([1, 2].map((id) => ownServer('kafka', { ...settings, 'node.id': id })))
  const admin = await kafkaAdmin(nodes[0].address)
  await expect.poll(async () => (await admin.describeCluster()).brokers).toHaveLength(2)
  return { nodes, admin }
}

onCluster(
  'on a replicated cluster, the crash of a leader and the coordinator loses nothing and reorders nothing',
  async () => {
    const { nodes, admin } = await twoNodes()
    const [topic, group] = [freshName(), freshName()]
    // Node 2 leads half of the topic, and the partition of the group's offsets.
    const replicas = (...lists) => lists.map((ids, partition) => ({ partition, replicas: ids }))
    await admin.createTopics({
      waitForLeaders: false,
      topics: [
        { topic, replicaAssignment: replicas([1, 2], [2, 1], [1, 2], [2, 1]) },
        { topic: '__consumer_offsets', replicaAssignment: replicas([2, 1]) },
      ],
    })

    // The only address given is the node that will die.
    const broker = open('kafka', nodes[1].address)
    const handled = []
    const members = [1, 2].map(() =>
      listen(
        open('kafka', '', { brokers: nodes.map(({ address }) => address).reverse() }),
        group,
        [topic],
        async (batch) => {
          for (const delivery of batch) handled.push(delivery)
        },
      ),
    )
    const sent = numbered(topic, 20_000, { padding: 200 })
    let crashed
    for (let from = 0; from < sent.length; from += 500) {
      if (from === 10_000) {
        await expect.poll(() => handled.length).toBeGreaterThan(0)
        crashed = nodes[1].kill()
      }
      await expect.poll(() => broker.send(sent.slice(from, from + 500))).toBeUndefined()
    }
    await crashed

    await expect.poll(() => broker.lag(group, [topic])).toBe(0)
    expect(distinct(handled)).toBe(sent.length)
    expect(firstByKey(handled)).toEqual(firstByKey(sent))
    await expect
      .poll(() => members.map(({ health, losses }) => [health, ...losses]))
      .toEqual([['healthy'], ['healthy']])
  },
  240_000,
)

onCluster(
  'tail follows a partition to its new leader, and repeats nothing',
  async () => {
    const { nodes, admin } = await twoNodes()
    const topic = freshName()
    const on = (node) => [{ partition: 0, replicas: [node] }]
    await admin.createTopics({ waitForLeaders: false, topics: [{ topic, replicaAssignment: on(1) }] })
    const broker = open('kafka', nodes[0].address)
    const sent = numbered(topic, 20)
    await expect.poll(() => broker.send(sent.slice(0, 10))).toBeUndefined()
    const seen = []
    for await (const batch of broker.tail(topic, 'earliest', AbortSignal.timeout(120_000))) {
      if (seen.push(...batch) >= sent.length) break
      if (seen.length !== 10) continue
      await admin.alterPartitionReassignments({ topics: [{ topic, partitionAssignment: on(2) }] })
      const leader = async () => (await admin.fetchTopicMetadata({ topics: [topic] })).topics[0].partitions[0].leader
      await expect.poll(leader).toBe(2)
      await expect.poll(() => broker.send(sent.slice(10))).toBeUndefined()
    }
    expect(seen.map(textOf)).toEqual(sent.map(({ value }) => value))
  },
  240_000,
)
