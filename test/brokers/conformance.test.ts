import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { SendError } from '../../src/brokers/broker.js'
import { freshName } from '../rig/index.js'
import {
  addressOf,
  brokerKinds,
  distinct,
  firstByKey,
  gate,
  listen,
  numbered,
  open,
  readAll,
  textOf,
} from './support.js'

describe.each(brokerKinds)('the %s broker', (kind) => {
  async function setUp() {
    const address = await addressOf(kind)
    return { broker: open(kind, address), another: () => open(kind, address), topic: freshName(), group: freshName() }
  }

  test('gives back keys, values and headers as they were sent', async () => {
    const { broker, topic, group } = await setUp()
    const texts = ['', 'plain', 'é'.repeat(40), '注文 🧾', 'nul\0', '\ufeffmark', 'x'.repeat(63), 'é'.repeat(5000)]
    const sent = [null, ...texts].map((key, index) => ({
      topic,
      key,
      value: key ?? 'no key',
      headers: { index: String(index), constructor: 'c', ['__proto__']: 'p', [`名${key}`]: key ?? '' },
    }))
    const before = Date.now()
    await broker.send(sent)
    const heard = listen(broker, group, [topic])
    await expect.poll(() => heard.deliveries).toHaveLength(sent.length)
    for (const delivery of heard.deliveries) {
      const { key, value, headers } = sent[Number(delivery.headers.index)]
      expect([delivery.topic, delivery.key, textOf(delivery)]).toEqual([topic, key, value])
      expect(Object.entries(delivery.headers)).toEqual(Object.entries(headers))
      expect(delivery.offset).toMatch(/^\d+(-\d+)?$/)
      expect(delivery.timestamp).toBeGreaterThanOrEqual(before)
    }
  })

  test('keeps each key in order through a send far larger than one request', async () => {
    const { broker, topic, group } = await setUp()
    const sent = numbered(topic, 20_000, { padding: 600 })
    await broker.send(sent)
    const heard = listen(broker, group, [topic])
    await expect.poll(() => heard.deliveries.length).toBe(sent.length)
    expect(firstByKey(heard.deliveries)).toEqual(firstByKey(sent))
    expect(heard.errors).toEqual([])
  })

  test('takes a message of the size that it states, and refuses a larger one for good, by topic', async () => {
    const { broker, topic } = await setUp()
    const largest = numbered(topic, 3, { keys: 1, padding: broker.maxMessageBytes - 'key-0'.length })
    await broker.send(largest)
    expect((await readAll(broker, topic, 3)).map(textOf)).toEqual(largest.map(({ value }) => value))
    const error = await broker.send(numbered(topic, 1, { padding: 2 * broker.maxMessageBytes })).catch((error) => error)
    expect(error).toBeInstanceOf(SendError)
    expect(error).toMatchObject({ permanent: true, topic: undefined, message: expect.stringContaining(topic) })
  })

  test('accepts an empty send, and works again after close', async () => {
    const { broker, topic } = await setUp()
    await broker.send([])
    await broker.send(numbered(topic, 1))
    await broker.close()
    await broker.send(numbered(topic, 1, { from: 1 }))
    expect(await readAll(broker, topic, 2)).toHaveLength(2)
    expect(await broker.topics()).toContain(topic)
  })

  test('gives every group every message of its topics, from the earliest, with the same offset and time', async () => {
    const { broker, topic } = await setUp()
    const [second, unwanted] = [freshName(), freshName()]
    await broker.send([topic, second, unwanted].flatMap((name) => numbered(name, 30)))
    const groups = [1, 2].map(() => listen(broker, freshName(), [topic, second]))
    await expect.poll(() => groups.map(({ deliveries }) => deliveries.length)).toEqual([60, 60])
    const places = groups.map(({ deliveries }) =>
      deliveries.map((each) => [each.topic, each.partition, each.offset, each.timestamp, textOf(each)].join()).sort(),
    )
    expect(places[0]).toEqual(places[1])
    expect(new Set(groups[0].deliveries.map((each) => each.topic))).toEqual(new Set([topic, second]))
  })

  test('a subscriber may come before its topic, and outlasts close', async () => {
    const { broker, another, topic, group } = await setUp()
    const heard = listen(broker, group, [topic])
    await expect.poll(() => heard.health).toBe('healthy')
    await broker.close()
    await another().send(numbered(topic, 30))
    await expect.poll(() => heard.deliveries).toHaveLength(30)
  })

  test('a group goes on where it stopped, and its lag says how far behind it is', async () => {
    const { broker, topic, group } = await setUp()
    expect(await broker.lag(group, [topic])).toBe(0)
    await broker.send(numbered(topic, 50))
    expect(await broker.lag(group, [topic])).toBe(50)
    const first = listen(broker, group, [topic])
    await expect.poll(() => first.deliveries).toHaveLength(50)
    await first.stop()
    const later = numbered(topic, 20, { from: 50 })
    await broker.send(later)
    expect(await broker.lag(group, [topic])).toBe(20)
    const second = listen(broker, group, [topic])
    await expect.poll(() => broker.lag(group, [topic])).toBe(0)
    expect(firstByKey(second.deliveries)).toEqual(firstByKey(later))
  })

  test('a rejected batch comes again, and nothing overtakes it', async () => {
    const { broker, topic, group } = await setUp()
    const sent = numbered(topic, 3000, { keys: 1, padding: 600 })
    await broker.send(sent)
    let calls = 0
    const heard = listen(broker, group, [topic], async () => {
      if (++calls <= 2) throw new TypeError('a fault in the handler')
    })
    await expect.poll(() => heard.deliveries.length).toBe(sent.length)
    expect(firstByKey(heard.deliveries)).toEqual(firstByKey(sent))
  })

  test('stop tells the batch in hand, waits for it, and acknowledges it only if it finishes', async () => {
    const { broker, topic, group } = await setUp()
    await broker.send(numbered(topic, 5, { keys: 1 }))
    const abandoned = gate()
    const quitter = listen(broker, group, [topic], (_, signal) => abandoned.pass(signal))
    await expect.poll(() => abandoned.arrivals).toBe(1)
    await quitter.stop()
    expect(await broker.lag(group, [topic])).toBe(5)

    const finishing = gate()
    const finisher = listen(broker, group, [topic], () => finishing.pass())
    await expect.poll(() => finishing.arrivals).toBe(1)
    const stopped = finisher.stop()
    const early = await Promise.race([stopped.then(() => 'stopped'), sleep(200, 'waiting')])
    finishing.open()
    await stopped
    expect(early).toBe('waiting')
    expect(await broker.lag(group, [topic])).toBe(0)
  })

  test('as members come and go, a partition has one batch in hand, and each message is handled once, in order', async () => {
    const { broker, another, topic, group } = await setUp()
    const handled = []
    const busy = new Set()
    let overlaps = 0
    const join = () =>
      listen(another(), group, [topic], async (deliveries) => {
        const { partition } = deliveries[0]
        if (busy.has(partition)) overlaps++
        busy.add(partition)
        await sleep(30)
        handled.push(...deliveries)
        busy.delete(partition)
      })
    const sent = []
    async function sendUntil(condition: () => boolean) {
      await expect
        .poll(async () => {
          const messages = numbered(topic, 24, { from: sent.length })
          await broker.send(messages)
          sent.push(...messages)
          return condition()
        })
        .toBe(true)
    }
    const first = join()
    await sendUntil(() => first.deliveries.length > 0)
    const others = [join(), join()]
    // The local broker's topics have one partition, which stays with its owner.
    await sendUntil(() => kind === 'local' || others.every(({ deliveries }) => deliveries.length > 0))
    let left = false
    first.stop().then(() => {
      left = true
    })
    await sendUntil(() => left)
    await expect.poll(() => distinct(handled)).toBe(sent.length)
    expect(firstByKey(handled)).toEqual(firstByKey(sent))
    expect({ overlaps, handled: handled.length }).toEqual({ overlaps: 0, handled: sent.length })
  })

  test('members of a group may want different topics, as in a rolling deploy', async () => {
    const { broker, another, topic, group } = await setUp()
    const added = freshName()
    const older = listen(broker, group, [topic])
    await expect.poll(() => older.health).toBe('healthy')
    const newer = listen(another(), group, [topic, added])
    await broker.send(numbered(added, 48))
    await expect.poll(() => newer.deliveries).toHaveLength(48)
    expect(older.deliveries).toEqual([])
  })

  test('a stuck batch holds up no other partition', async () => {
    const { broker, topic, group } = await setUp()
    const other = freshName()
    const stuck = gate()
    const heard = listen(broker, group, [topic, other], async ([first], signal) => {
      if (first.topic === topic) await stuck.pass(signal)
    })
    await broker.send(numbered(topic, 1))
    await expect.poll(() => stuck.arrivals).toBe(1)
    for (let round = 1; round <= 3; round++) {
      await broker.send([...numbered(topic, 1), ...numbered(other, 24)])
      await expect.poll(() => heard.deliveries).toHaveLength(24 * round)
    }
    expect(stuck.arrivals).toBe(1)
  })

  test('tail follows a topic from its end, or waits for one, moves no group, and ends when told', async () => {
    const { broker, topic, group } = await setUp()
    const missing = freshName()
    await broker.send([{ topic, key: null, value: 'old', headers: {} }])
    const done = new AbortController()
    const seen = { [topic]: [], [missing]: [] }
    const tails = [topic, missing].map(async (name) => {
      for await (const batch of broker.tail(name, 'latest', done.signal)) seen[name].push(...batch.map(textOf))
    })
    let sends = 0
    await expect
      .poll(async () => {
        await broker.send([topic, missing].map((name) => ({ topic: name, key: null, value: 'new', headers: {} })))
        sends++
        return [seen[topic][0], seen[missing][0]]
      })
      .toEqual(['new', 'new'])
    done.abort()
    await Promise.all(tails)
    expect(seen[topic]).not.toContain('old')
    expect(await broker.lag(group, [topic])).toBe(sends + 1)
  })
})
