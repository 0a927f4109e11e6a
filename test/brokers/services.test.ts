import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { CloudEvent, Kafka as KafkaBinding } from 'cloudevents'
import { createService } from 'eventseal'
import { defineEvent } from 'eventseal/contract'
import { sqliteStore } from 'eventseal/sqlite'
import { describe, expect, onTestFinished, test } from 'vitest'
import { available, freshName, kafkaTool, startable } from '../rig/index.js'
import { tempFolder } from '../support/cli.js'
import { addressOf, createTopic, gate, networkKinds, open, proxyTo, readAll, textOf } from './support.js'

const payload = {
  type: 'object',
  properties: { orderId: { type: 'string' }, step: { type: 'integer' }, note: { type: 'string' } },
  required: ['orderId', 'step'],
}

/** A service with one event, and a consumer that records what it has applied. */
function shop(broker, topic, handler = (_event) => {}, consumerOptions = {}) {
  const OrderMoved = defineEvent({ name: 'OrderMoved', topic, key: '/orderId', payload })
  const store = sqliteStore(join(tempFolder(), 'shop.db'))
  const service = createService({
    name: freshName('shop'),
    store,
    broker,
    logger: { info() {}, warn() {}, error() {} },
  })
  onTestFinished(() => service.stop())
  const applied = new Map()
  service.consumer('billing', consumerOptions).on(OrderMoved, async (event) => {
    await handler(event)
    applied.set(event.id, event)
  })
  return {
    service,
    applied,
    steps: (orderId) =>
      [...applied.values()].filter(({ data }) => data.orderId === orderId).map(({ data }) => data.step),
    publish: (...events) =>
      service.transaction((tx) =>
        service.publishAll(
          tx,
          events.map((data) => ({ type: OrderMoved, data })),
        ),
      ),
  }
}

const moves = (orderId, count) => Array.from({ length: count }, (_, step) => ({ orderId, step }))

describe.each(networkKinds)('a service on %s', (kind) => {
  test('waits out an outage, unhealthy meanwhile, with nothing parked or out of order', async () => {
    const proxy = await proxyTo(await addressOf(kind))
    const { service, publish, steps } = shop(open(kind, proxy.address), freshName(), undefined, { maxAttempts: 1 })
    await service.start()
    await publish(...moves('a', 1))
    await service.drain()
    proxy.down()
    await publish(...moves('a', 50).slice(1))
    await expect.poll(async () => (await service.health()).ok).toBe(false)
    await sleep(2000)
    proxy.restore()
    await expect.poll(() => steps('a')).toEqual([...Array(50).keys()])
    await expect.poll(() => service.health()).toEqual({ ok: true, problems: [] })
    expect(await service.parked.list()).toEqual([])
  })

  test('an event that is retried and then parked is not overtaken, while other keys go on', async () => {
    let broken = true
    const handler = ({ data }) => {
      if (broken && data.orderId === 'a' && data.step === 0) throw new Error('not yet')
    }
    const options = { maxAttempts: 3, retryDelayMs: 20 }
    const { service, publish, steps, applied } = shop(open(kind, await addressOf(kind)), freshName(), handler, options)
    await service.start()
    await publish(
      ...moves('a', 3),
      ...Array.from({ length: 40 }, (_, index) => ({ orderId: `other-${index}`, step: 0 })),
    )
    await expect.poll(() => service.parked.list()).toMatchObject([{ key: 'a', attempts: 3, waiting: 2 }])
    await expect.poll(() => applied.size).toBe(40)
    broken = false
    await service.parked.replay({ all: true })
    await expect.poll(() => steps('a')).toEqual([0, 1, 2])
  })

  test('malformed messages are parked, an unknown type is passed over, and the next event is handled', async () => {
    const [broker, topic] = [open(kind, await addressOf(kind)), freshName()]
    const { service, steps } = shop(broker, topic)
    const event = (id, value, type = 'OrderMoved') => ({
      topic,
      key: null,
      value,
      headers: { ce_specversion: '1.0', ce_source: 'legacy', ce_id: id, ce_type: type },
    })
    const valid = JSON.stringify({ orderId: 'a', step: 7 })
    const malformed = [
      event('1', '{not json'),
      event('2', '{"orderId":1}'),
      event('nul\0', valid),
      event('x'.repeat(9000), valid),
    ]
    await broker.send([...malformed, event('3', '{}', 'OrderAudited'), event('4', '{"orderId":"b","step":1}')])
    await service.start()
    await service.drain()
    expect([steps('a'), steps('b')]).toEqual([[], [1]])
    expect(await service.parked.list()).toHaveLength(malformed.length)
  })

  test('an event over the broker’s limit is refused at publish, and one just under it arrives', async () => {
    const { service, publish, steps } = shop(open(kind, await addressOf(kind)), freshName())
    await service.start()
    await expect(publish({ orderId: 'a', step: 0, note: 'é'.repeat(500_000) })).rejects.toThrow(/bytes/)
    await publish({ orderId: 'a', step: 1, note: 'é'.repeat(499_000) })
    await expect.poll(() => steps('a')).toEqual([1])
  })

  test('a stop in the middle of a handler lets it finish, and after a restart the rest follow, each once', async () => {
    const slow = gate()
    const ran = []
    const handler = async ({ data }) => {
      ran.push(data.step)
      await slow.pass()
    }
    const { service, publish } = shop(open(kind, await addressOf(kind)), freshName(), handler, { batchSize: 1 })
    await service.start()
    await publish(...moves('a', 5))
    await expect.poll(() => ran).toEqual([0])
    const stopped = service.stop()
    slow.open()
    await stopped
    await service.start()
    await service.drain()
    expect(ran).toEqual([0, 1, 2, 3, 4])
  })
})

describe.skipIf(!(await available('kafka')))('a service on Kafka', async () => {
  const hasJava = await startable('kafka')

  test('an event too large for its topic is parked and holds only its own key', async () => {
    const address = await addressOf('kafka')
    const topic = await createTopic(address, 1, { 'max.message.bytes': 10_000 })
    const { service, publish, steps } = shop(open('kafka', address), topic)
    await service.start()
    await publish({ orderId: 'a', step: -1, note: 'x'.repeat(20_000) }, ...moves('a', 100), ...moves('b', 100))
    await expect.poll(() => steps('b')).toEqual([...Array(100).keys()])
    const parked = { key: 'a', waiting: 100, error: expect.stringContaining(topic) }
    await expect.poll(() => service.parked.list()).toMatchObject([parked])
    expect(steps('a')).toEqual([])
    await service.parked.discard({ all: true })
    await expect.poll(() => steps('a')).toEqual([...Array(100).keys()])
  })

  test.skipIf(!hasJava)(
    'Java’s console consumer reads our events, and its console producer’s reach handlers',
    async () => {
      const address = await addressOf('kafka')
      const topic = await createTopic(address, 1)
      const { service, publish, steps } = shop(open('kafka', address), topic)
      const tool = (name, args, input?) =>
        kafkaTool(`org.apache.kafka.tools.${name}`, ['--bootstrap-server', address, '--topic', topic, ...args], input)
      const properties = (...names) => names.flatMap((name) => ['--property', `${name}=true`])
      await service.start()
      const data = { orderId: 'ö-1', step: 0, note: '注文 🧾' }
      const [id] = await publish(data)

      const reading = ['--from-beginning', '--max-messages', '1', ...properties('print.headers', 'print.key')]
      const [headers, key, value] = (await tool('consumer.ConsoleConsumer', reading)).trim().split('\t')
      expect([key, JSON.parse(value)]).toEqual(['ö-1', data])
      expect(headers.split(',')).toEqual(
        expect.arrayContaining([`ce_id:${id}`, 'ce_type:OrderMoved', 'ce_specversion:1.0']),
      )

      const lines = [
        'ce_specversion:1.0,ce_id:1,ce_source:java,ce_type:OrderMoved\tj\t{"orderId":"j","step":1}',
        'origin:console\tj\t{"orderId":"j","step":2}',
      ]
      await tool('ConsoleProducer', properties('parse.headers', 'parse.key'), `${lines.join('\n')}\n`)
      await expect.poll(() => steps('j')).toEqual([1, 2])
    },
  )

  test.skipIf(!hasJava)('Kafka’s own group tool shows a consumer’s partitions and lag', async () => {
    const address = await addressOf('kafka')
    const topic = await createTopic(address, 1)
    const { service, publish } = shop(open('kafka', address), topic)
    await service.start()
    await publish(...moves('a', 5))
    await service.drain()
    const args = ['--bootstrap-server', address, '--describe', '--group', `${service.name}/billing`]
    const table = await kafkaTool('org.apache.kafka.tools.consumer.group.ConsumerGroupCommand', args)
    expect(table).toMatch(new RegExp(`${topic} +0 +5 +5 +0 +eventseal-`))
  })

  test('the CloudEvents SDK decodes our events, and its own reach handlers in both modes', async () => {
    const [broker, topic] = [open('kafka', await addressOf('kafka')), freshName()]
    const { service, publish, applied, steps } = shop(broker, topic)
    await service.start()
    const data = { orderId: 'a', step: 0, note: '注文' }
    const [id] = await publish(data)
    const [delivery] = await readAll(broker, topic, 1)
    const decoded = KafkaBinding.toEvent({ ...delivery, value: textOf(delivery), body: textOf(delivery) })
    expect(decoded).toMatchObject({ id, source: service.name, type: 'OrderMoved', specversion: '1.0', data })
    expect(new CloudEvent(decoded).validate()).toBe(true)

    const theirs = [KafkaBinding.binary, KafkaBinding.structured].map((encode, step) => {
      const attributes = { id: `sdk-${step}`, source: 'sdk', type: 'OrderMoved', datacontenttype: 'application/json' }
      const { headers, value } = encode(new CloudEvent({ ...attributes, data: { orderId: 'b', step } }))
      const present = Object.entries(headers).filter(([, text]) => text !== undefined)
      return {
        topic,
        key: 'b',
        headers: Object.fromEntries(present),
        value: typeof value === 'string' ? value : JSON.stringify(value),
      }
    })
    await broker.send(theirs)
    await expect.poll(() => steps('b')).toEqual([0, 1])
    expect([...applied.keys()]).toEqual(expect.arrayContaining(['sdk-0', 'sdk-1']))
  })
})
