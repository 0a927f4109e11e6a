import { createHook } from 'node:async_hooks'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { SendError } from '../../src/brokers/broker.js'
import { freePort, freshName, startable } from '../rig/index.js'
import {
  addressOf,
  distinct,
  firstByKey,
  gate,
  listen,
  networkKinds,
  numbered,
  open,
  ownServer,
  proxyTo,
  readAll,
} from './support.js'

const IMPATIENT = { kafka: { requestTimeout: 3000 }, redis: { client: { commandTimeout: 3000 } } }

describe.each(networkKinds)('the %s broker under faults', async (kind) => {
  async function setUp() {
    const address = await addressOf(kind)
    const proxy = await proxyTo(address)
    const [direct, proxied] = [open(kind, address), open(kind, proxy.address, IMPATIENT[kind])]
    return { proxy, direct, proxied, topic: freshName(), group: freshName() }
  }

  test('a batch whose reply is lost is reported as failed, and a different one of equal size still arrives', async () => {
    const { proxy, direct, proxied, topic } = await setUp()
    const sent = numbered(topic, 30, { keys: 1 })
    await proxied.send(sent.slice(0, 10))
    proxy.dropReplies()
    const unanswered = proxied.send(sent.slice(10, 20)).catch((error) => error)
    await readAll(direct, topic, 20)
    proxy.restore()
    expect(await unanswered).toMatchObject({ code: 'BROKER_UNAVAILABLE' })
    await proxied.send(sent.slice(20))
    expect((await readAll(direct, topic, 30)).map(({ value }) => Number(Buffer.from(value)))).toEqual([...sent.keys()])
  })

  test('a send that is cut off has stored a prefix of each key', async () => {
    const { proxy, direct, proxied, topic, group } = await setUp()
    const sent = numbered(topic, 40_000, { padding: 500 })
    await proxied.send(sent.slice(0, 1))
    proxy.cutAfter(6 << 20)
    await expect(proxied.send(sent.slice(1))).rejects.toMatchObject({ code: 'BROKER_UNAVAILABLE' })
    const heard = listen(direct, group, [topic])
    await expect.poll(async () => heard.deliveries.length > 1 && (await direct.lag(group, [topic]))).toBe(0)
    const expected = firstByKey(sent)
    for (const [key, values] of Object.entries(firstByKey(heard.deliveries))) {
      expect(values).toEqual(expected[key].slice(0, values.length))
    }
    expect(heard.deliveries.length).toBeLessThan(sent.length)
  })

  test('a broker that goes silent fails sends and health, even on an idle topic, and all recovers unaided', async () => {
    const { proxy, proxied, topic, group } = await setUp()
    const heard = listen(proxied, group, [topic])
    await proxied.send(numbered(topic, 24))
    await expect.poll(() => heard.deliveries).toHaveLength(24)
    proxy.stall()
    const error = await proxied.send(numbered(topic, 24, { from: 24 })).catch((error) => error)
    expect(error).toMatchObject({ code: 'BROKER_UNAVAILABLE' })
    expect(error).not.toBeInstanceOf(SendError)
    await expect.poll(() => heard.health).toContain(proxy.address.replace('redis://', ''))
    proxy.restore()
    await proxied.send(numbered(topic, 48, { from: 24 }))
    await expect.poll(() => [distinct(heard.deliveries), heard.health]).toEqual([72, 'healthy'])
    expect(firstByKey(heard.deliveries)).toEqual(firstByKey(numbered(topic, 72)))
  })

  test('connections that are cut again and again lose nothing and reorder nothing', async () => {
    const { proxy, direct, proxied, topic, group } = await setUp()
    const sent = numbered(topic, 6000, { padding: 500 })
    const heard = listen(proxied, group, [topic])
    for (let from = 0; from < sent.length; from += 300) {
      await direct.send(sent.slice(from, from + 300))
      await sleep(from % 70)
      proxy.cut()
    }
    await expect.poll(() => [distinct(heard.deliveries), heard.health]).toEqual([sent.length, 'healthy'])
    expect(firstByKey(heard.deliveries)).toEqual(firstByKey(sent))
  })

  test('a batch may outlast the session, with a member joining meanwhile, and is handled once', async () => {
    const { direct, topic, group } = await setUp()
    await direct.send(numbered(topic, 240, { keys: 240 }))
    const slow = gate()
    const first = listen(direct, group, [topic], (_, signal) => slow.pass(signal))
    await expect.poll(() => slow.arrivals).toBe(kind === 'kafka' ? 3 : 8)
    const second = listen(direct, group, [topic])
    await sleep(8000)
    expect([first.health, second.health, second.deliveries]).toEqual(['healthy', 'healthy', []])
    slow.open()
    await expect.poll(() => direct.lag(group, [topic])).toBe(0)
    expect([first.deliveries.length, second.deliveries.length]).toEqual([240, 0])
  })

  test('a member that is cut off tells its batch in hand that the partition is lost', async () => {
    const { proxy, direct, proxied, topic, group } = await setUp()
    await direct.send(numbered(topic, 1))
    const signals = []
    const stuck = gate()
    listen(proxied, group, [topic], (_, signal) => {
      signals.push(signal)
      return stuck.pass(signal)
    })
    await expect.poll(() => signals).toHaveLength(1)
    const connectionsBefore = proxy.counts.connections
    proxy.down()
    const successor = listen(direct, group, [topic])
    await expect.poll(() => [signals[0].aborted, successor.deliveries.length]).toEqual([true, 1])
    // Without backoff there would be tens of thousands.
    expect(proxy.counts.connections - connectionsBefore).toBeLessThan(1000)
  })

  test('an idle subscriber does not spin', async () => {
    const { direct, topic, group } = await setUp()
    const heard = listen(direct, group, [topic])
    await direct.send(numbered(topic, 24))
    await expect.poll(() => direct.lag(group, [topic])).toBe(0)
    let timers = 0
    const hook = createHook({ init: (_, type) => void (/^(Timeout|Immediate)$/.test(type) && timers++) }).enable()
    await sleep(2000)
    hook.disable()
    expect([heard.health, timers < 200]).toEqual(['healthy', true])
  })

  test('a wrong address is named by every operation', async () => {
    const place = `127.0.0.1:${await freePort()}`
    const broker = open(kind, place)
    const named = { code: 'BROKER_UNAVAILABLE', message: expect.stringMatching(`${place}.*ECONNREFUSED`) }
    await expect(broker.send(numbered('orders', 1))).rejects.toMatchObject(named)
    await expect(broker.topics()).rejects.toMatchObject(named)
    await expect(broker.lag('billing', ['orders'])).rejects.toMatchObject(named)
    await expect(readAll(broker, 'orders', 1)).rejects.toMatchObject(named)
    const heard = listen(broker, 'billing', ['orders'])
    await expect.poll(() => heard.errors[0]).toMatchObject(named)
  })

  test.skipIf(!(await startable(kind)))('a crash of the server loses nothing that was acknowledged', async () => {
    const server = await ownServer(kind)
    const [broker, topic, group] = [open(kind, server.address), freshName(), freshName()]
    const sent = numbered(topic, 200)
    const heard = listen(broker, group, [topic])
    await broker.send(sent.slice(0, 100))
    await expect.poll(() => heard.deliveries).toHaveLength(100)
    await server.kill()
    await expect(broker.send(sent.slice(100))).rejects.toMatchObject({ code: 'BROKER_UNAVAILABLE' })
    await expect.poll(() => heard.health).not.toBe('healthy')
    await server.start()
    await expect.poll(() => broker.send(sent.slice(100))).toBeUndefined()
    await expect.poll(() => [distinct(heard.deliveries), heard.health]).toEqual([200, 'healthy'])
    expect(firstByKey(heard.deliveries)).toEqual(firstByKey(sent))
    expect(firstByKey(await readAll(broker, topic, 200))).toEqual(firstByKey(sent))
    expect(heard.losses).toEqual([])
  })
})
