import { createHash } from 'node:crypto'
import { fileURLToPath } from 'node:url'
import { kafkaBroker } from 'eventseal/kafka'
import { Partitioners } from 'kafkajs'
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { available, freePort, freshName, kafkaTool, sharedServer, startable } from '../rig/index.js'
import {
  createTopic,
  firstByKey,
  kafkaAdmin,
  kafkaClient,
  listen,
  numbered,
  open,
  proxyTo,
  readAll,
  textOf,
} from './support.js'

test.each([[[]], [undefined], [['']], [['user:hunter2@kafka:9092']], [['kafka:port']], [['kafka:99999']]])(
  'brokers: %j is refused at once, without being repeated',
  (brokers) => {
    const refusal = { code: 'OPTION_INVALID', message: expect.not.stringContaining('hunter2') }
    expect(() => kafkaBroker({ brokers })).toThrow(expect.objectContaining(refusal))
  },
)

test('a topic that Kafka could never have is known without asking it', () => {
  const { checkTopic } = kafkaBroker({ brokers: ['127.0.0.1:9092'] })
  expect(['orders.v1_a-b', 'x'.repeat(249)].filter(checkTopic)).toEqual([])
  const impossible = ['', '.', '..', 'user/signedup', 'naïve', 'a\n', 'x'.repeat(250)]
  expect(impossible.filter(checkTopic)).toEqual(impossible)
})

describe.skipIf(!(await available('kafka')))('on Kafka', async () => {
  let address
  beforeAll(async () => {
    address = await sharedServer('kafka')
  })
  const hasJava = await startable('kafka')

  async function sendFromJava(rows: string[][]) {
    const program = fileURLToPath(new URL('./JavaProducer.java', import.meta.url))
    const output = await kafkaTool(program, [address], rows.map((row) => row.join('\t')).join('\n'))
    return output.trim().split('\n').map(Number)
  }

  async function otherProducer(options = {}) {
    const producer = kafkaClient(address).producer({ createPartitioner: Partitioners.DefaultPartitioner, ...options })
    await producer.connect()
    onTestFinished(() => producer.disconnect())
    return producer
  }

  test('addresses may be written as for Kafka’s own tools, or come from a function, and a dead one is passed over', async () => {
    const dead = `127.0.0.1:${await freePort()}`
    for (const brokers of [[`${dead}, PLAINTEXT://${address}\n`], async () => [dead, address]]) {
      await expect(open('kafka', '', { brokers }).topics()).resolves.toBeInstanceOf(Array)
    }
  })

  test.skipIf(!hasJava)('keys go to the partitions that Java’s producer chooses', async () => {
    const keys = Array.from(
      { length: 600 },
      (_, index) => `${['k', 'é', '注文', '🧾'][index % 4].repeat(index % 90)}${index}`,
    )
    keys.push('')
    const broker = open('kafka', address)
    const topics = await Promise.all([3, 6, 12].map((partitions) => createTopic(address, partitions)))
    const ours = []
    for (const topic of topics) {
      await broker.send(keys.map((key, index) => ({ topic, key, value: String(index), headers: {} })))
      const partitions = new Map((await readAll(broker, topic, keys.length)).map((each) => [each.key, each.partition]))
      ours.push(...keys.map((key) => partitions.get(key)))
    }
    expect(ours).toEqual(await sendFromJava(topics.flatMap((topic) => keys.map((key) => ['none', topic, key, '']))))
    expect(new Set(ours).size).toBe(12)
  })

  test.skipIf(!hasJava)('batches that Java compressed with gzip, snappy, LZ4 and zstd are read', async () => {
    const noise = (seed) => createHash('shake256', { outputLength: 300 }).update(seed).digest('base64')
    const topic = await createTopic(address, 1)
    // Long runs of text that compresses well and of text that does not, so that batches span blocks of both kinds.
    const rows = ['gzip', 'snappy', 'lz4', 'zstd'].flatMap((codec) =>
      Array.from({ length: 1500 }, (_, index) => {
        const body = index < 750 ? 'é'.repeat(200) : noise(`${index}`)
        return [codec, topic, codec, `${codec} ${index} ${body}`]
      }),
    )
    await sendFromJava(rows)
    const heard = listen(open('kafka', address), freshName(), [topic])
    await expect.poll(() => heard.deliveries.length).toBe(rows.length)
    const values = heard.deliveries.toSorted((a, b) => a.key.localeCompare(b.key)).map(textOf)
    expect(values).toEqual(rows.toSorted((a, b) => a[0].localeCompare(b[0])).map((row) => row[3]))
  })

  test('tombstones, bytes that are not text, repeated headers and a producer’s own times are passed on', async () => {
    const topic = await createTopic(address, 1)
    const bytes = Buffer.from([0xff, 0xfe, 0])
    const messages = [
      { key: 'gone', value: null, timestamp: '1700000000000' },
      { value: bytes, headers: { twice: ['a', 'b', 'c'], once: 'é' }, timestamp: '1500000000000' },
    ]
    await (await otherProducer()).send({ topic, messages })
    const heard = listen(open('kafka', address), freshName(), [topic])
    await expect
      .poll(() => heard.deliveries)
      .toEqual([
        { topic, partition: 0, offset: '0', timestamp: 1.7e12, key: 'gone', value: null, headers: {} },
        {
          topic,
          partition: 0,
          offset: '1',
          timestamp: 1.5e12,
          key: null,
          value: new Uint8Array(bytes),
          headers: messages[1].headers,
        },
      ])
  })

  test('records of aborted and open transactions are never delivered, and markers leave no lag', async () => {
    const [broker, topic, group] = [open('kafka', address), await createTopic(address, 1), freshName()]
    const [one, other] = await Promise.all(
      [1, 2].map(() => otherProducer({ transactionalId: freshName(), maxInFlightRequests: 1, idempotent: true })),
    )
    async function begin(producer, ...values) {
      const transaction = await producer.transaction()
      for (const value of values) await transaction.send({ topic, messages: [{ value }] })
      return transaction
    }
    const heard = listen(broker, group, [topic])
    // Large enough to span several fetches.
    const aborted = await begin(one, ...Array(5).fill('aborted'.padEnd(600_000)))
    const committed = await begin(other, 'first')
    await broker.send([{ topic, key: null, value: 'second', headers: {} }])
    await committed.commit()
    await aborted.abort()
    await (await begin(one, 'third')).commit()
    await (await begin(other, 'aborted again')).abort()
    const unfinished = await begin(one, 'last')
    await expect
      .poll(() => [heard.health, ...heard.deliveries.map((each) => textOf(each).trim())])
      .toEqual(['healthy', 'first', 'second', 'third'])
    await unfinished.commit()
    await expect.poll(async () => [heard.deliveries.length, await broker.lag(group, [topic])]).toEqual([4, 0])
    expect((await readAll(broker, topic, 4)).map(textOf)).toEqual(['first', 'second', 'third', 'last'])
  })

  test('a send is split to fit a topic’s own small limit, and stops at a message that cannot fit', async () => {
    const [broker, topic] = [open('kafka', address), await createTopic(address, 1, { 'max.message.bytes': 20_000 })]
    const sent = numbered(topic, 1000, { keys: 1, padding: 500 })
    const tooLarge = numbered(topic, 1, { from: 1000, keys: 1, padding: 30_000 })
    await expect(
      broker.send([...sent, ...tooLarge, ...numbered(topic, 5, { from: 1001, keys: 1 })]),
    ).rejects.toMatchObject({
      code: 'SEND_REFUSED',
      message: expect.stringMatching(`${topic}.*max.message.bytes`),
    })
    expect(await broker.lag(freshName(), [topic])).toBe(1000)
    expect(firstByKey(await readAll(broker, topic, 1000))).toEqual(firstByKey(sent))
  })

  test('a compacted topic’s refusal of a message with no key is blamed on the message', async () => {
    const topic = await createTopic(address, 1, { 'cleanup.policy': 'compact' })
    const sending = open('kafka', address).send([{ topic, key: null, value: '1', headers: {} }])
    await expect(sending).rejects.toMatchObject({ permanent: true, topic: undefined })
  })

  test('messages that retention removed before the group read them are reported, and reading goes on', async () => {
    const [broker, topic, group] = [open('kafka', address), await createTopic(address, 1), freshName()]
    await broker.send(numbered(topic, 10))
    const before = listen(broker, group, [topic])
    await expect.poll(() => before.deliveries).toHaveLength(10)
    await before.stop()
    await broker.send(numbered(topic, 20, { from: 10 }))
    const admin = await kafkaAdmin(address)
    await admin.fetchTopicOffsets(topic)
    await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '25' }] })

    const [after, newcomer] = [group, freshName()].map((name) => listen(broker, name, [topic]))
    const kept = ['25', '26', '27', '28', '29']
    await expect.poll(() => [after, newcomer].map(({ deliveries }) => deliveries.map(textOf))).toEqual([kept, kept])
    expect(after.losses).toMatchObject([
      { code: 'MESSAGES_LOST', message: expect.stringMatching(`^15 unread.*${topic}-0`) },
    ])
    expect(newcomer.losses).toEqual([])
  })

  test('a topic that is deleted and made anew is read from its start', async () => {
    const [broker, topic] = [open('kafka', address), await createTopic(address, 1)]
    const heard = listen(broker, freshName(), [topic])
    await broker.send(numbered(topic, 50, { keys: 1 }))
    await expect.poll(() => heard.deliveries).toHaveLength(50)
    await (await kafkaAdmin(address)).deleteTopics({ topics: [topic] })
    await expect.poll(() => heard.errors.length + heard.losses.length).toBeGreaterThan(0)
    await broker.send(numbered(topic, 10, { from: 50 }))
    await expect.poll(() => [heard.deliveries.length, heard.health]).toEqual([60, 'healthy'])
  })

  test('partitions added to a topic are read without a restart', async () => {
    const topic = await createTopic(address, 1)
    const heard = listen(open('kafka', address), freshName(), [topic])
    await expect.poll(() => heard.health).toBe('healthy')
    const admin = await kafkaAdmin(address)
    await admin.createPartitions({ topicPartitions: [{ topic, count: 4 }] })
    await expect
      .poll(async () => (await admin.fetchTopicMetadata({ topics: [topic] })).topics[0].partitions)
      .toHaveLength(4)
    await open('kafka', address).send(numbered(topic, 48))
    await expect.poll(() => heard.deliveries).toHaveLength(48)
    expect(new Set(heard.deliveries.map(({ partition }) => partition)).size).toBe(4)
  })

  test('a leader that is advertised at a wrong address is named, and soon blamed on its topic', async () => {
    const [advertisedPort, topic] = [await freePort(), await createTopic(address, 1)]
    const broker = open('kafka', (await proxyTo(address, { advertisedPort })).address)
    await expect
      .poll(() => broker.send(numbered(topic, 1)).catch((error) => error))
      .toMatchObject({ code: 'SEND_DELAYED', topic, message: expect.stringMatching(`advertised.*:${advertisedPort}`) })
  })

  test('a session timeout that the broker does not allow is named', async () => {
    const heard = listen(open('kafka', address, { sessionTimeoutMs: 3000 }), freshName(), [freshName()])
    await expect.poll(() => heard.health).toContain('sessionTimeoutMs')
  })
})
