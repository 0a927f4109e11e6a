import { expect, test } from 'vitest'
import { freePort, freshName, startable } from '../rig/index.js'
import { distinct, firstByKey, kafkaAdmin, listen, numbered, open, ownServer } from './support.js'

test.skipIf(!(await startable('kafka')))(
  'on a replicated cluster, the crash of a leader and the coordinator loses nothing and reorders nothing',
  async () => {
    const settings = {
      'controller.quorum.voters': `1@127.0.0.1:${await freePort()}`,
      'broker.session.timeout.ms': 4000,
      'broker.heartbeat.interval.ms': 500,
    }
    const nodes = await Promise.all([1, 2].map((id) => ownServer('kafka', { ...settings, 'node.id': id })))
    const admin = await kafkaAdmin(nodes[0].address)
    await expect.poll(async () => (await admin.describeCluster()).brokers).toHaveLength(2)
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
