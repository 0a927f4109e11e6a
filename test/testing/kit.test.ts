import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { defineSaga } from 'eventseal'
import { createKit } from 'eventseal/testing'
import { describe, expect, onTestFinished, test } from 'vitest'
import { OrderCancelled, OrderCreated, OrderPaid } from '../../generated/index.js'
import { all, event, one } from './support.js'

const Ping = event('Ping')
const Pong = event('Pong')
const order = (orderId: string) => ({
  orderId,
  customerId: 'c-1',
  total: { amount: 500, currency: 'EUR' },
  lines: [{ productId: 'p-1', quantity: 1, unitPrice: { amount: 500, currency: 'EUR' } }],
})

const listener = (handler, options?) => ({
  name: 'listener',
  sql: 'CREATE TABLE heard (id)',
  setUp: (service) => service.consumer('ears', options).on(Ping, handler),
})
const hear = ({ data }, { tx }) => tx.prepare('INSERT INTO heard VALUES (?)').run(data.id)

describe('an everyday test', () => {
  test('runs a chain of services, and reads what was published and applied', async () => {
    const kit = createKit()
    const orders = await kit.service({ name: 'orders' })
    await kit.service({
      name: 'payments',
      setUp: (service) =>
        service
          .consumer('charge')
          .on(OrderCreated, ({ data }, { tx }) =>
            service.publish(tx, OrderPaid, { orderId: data.orderId, paymentId: 'pay-1', paid: data.total }),
          ),
    })
    await orders.publish(OrderCreated, order('o-1'))
    expect(kit.published(OrderCreated)).toHaveLength(1)
    await kit.settle()

    expect(kit.published(OrderPaid, OrderCreated, OrderCancelled)).toMatchObject([
      { name: 'OrderCreated', source: 'orders', key: 'o-1', sequence: 1, data: order('o-1') },
      { name: 'OrderPaid', source: 'payments', data: { paid: { amount: 500 } } },
    ])
    expect(kit.applied(OrderCreated, OrderPaid)).toMatchObject([{ consumer: 'payments/charge', key: 'o-1' }])
    expect(await kit.parked()).toEqual([])
  })

  test('jumps over backoff, parks an event with its payload, and applies it after a replay', async () => {
    const kit = createKit()
    const times = []
    let isFixed = false
    const service = await kit.service(
      listener((...given) => {
        times.push(kit.clock.now())
        hear(...given)
        if (!isFixed) throw new Error('no luck')
      }),
    )
    await kit.publish(Ping, { id: 'a' })
    await kit.settle()
    expect(times.slice(1).map((time, index) => time - times[index])).toEqual([250, 500, 1e3, 2e3, 4e3, 8e3, 16e3])
    expect(await kit.parked()).toMatchObject([{ owner: 'listener/ears', attempts: 8, data: { id: 'a' } }])
    expect([kit.applied(Ping), all(service.db, 'SELECT * FROM heard')]).toEqual([[], []])

    isFixed = true
    await service.service.parked.replay({ all: true })
    await kit.settle()
    expect([kit.applied(Ping).length, all(service.db, 'SELECT * FROM heard')]).toEqual([1, ['a']])
  })

  test('advance runs what is due within its time, and nothing later', async () => {
    const kit = createKit()
    const attempts = []
    await kit.service(listener((_, { attempt }) => Promise.reject(attempts.push(attempt))))
    const start = kit.clock.now()
    await kit.publish(Ping, { id: 'a' })
    await kit.advance(749)
    expect([attempts, kit.clock.now() - start]).toEqual([[1, 2], 749])
    await kit.advance(1)
    expect(attempts).toEqual([1, 2, 3])
  })

  test('a redelivery reaches the inbox, and no handler', async () => {
    const kit = createKit()
    const { service, db } = await kit.service(listener(hear))
    for (const id of ['a', 'a', 'b']) await kit.publish(Ping, { id })
    await kit.redeliver()
    expect(all(db, 'SELECT * FROM heard')).toEqual(['a', 'a', 'b'])
    expect(service.counts).toMatchObject({ applied: 3, duplicate: 3 })
  })

  test("takes another producer's message, and parks one that breaks the contract", async () => {
    const kit = createKit()
    const { db } = await kit.service(listener(hear))
    kit.send({ topic: 'ping', value: '{"id":"bare"}' })
    kit.send({ topic: 'ping', value: '{"id":7}' })
    kit.send({ topic: 'ping', value: 'not JSON' })
    await kit.settle()
    expect(all(db, 'SELECT * FROM heard')).toEqual(['bare'])
    expect((await kit.parked()).map(({ code, data }) => [code, data])).toEqual([
      ['EVENT_INVALID', { id: 7 }],
      ['EVENT_INVALID', undefined],
    ])
  })

  test('a crash keeps the database, and nothing that was in memory', async () => {
    const kit = createKit()
    const service = await kit.service({
      ...listener(hear),
      setUp(service) {
        const heard = []
        service.consumer('ears').on(Ping, (ping, context) => heard.push(ping.key) && hear(ping, context))
        return heard
      },
    })
    await kit.publish(Ping, { id: 'before' })
    await kit.settle()
    await kit.publish(Ping, { id: 'in hand' })
    await service.crash()
    await service.publish(Ping, { id: 'after' })
    await kit.settle()
    expect(service.app).toEqual(['in hand', 'after'])
    expect(all(service.db, 'SELECT * FROM heard')).toEqual(['before', 'in hand', 'after'])
  })

  test("works with a service's own methods, and with a transaction of the driver's", async () => {
    const kit = createKit()
    const { service, db } = await kit.service(listener(hear))
    await service.transaction((tx) => service.publish(tx, Ping, { id: 'a' }))
    await service.drain()
    db.transaction(() => void service.publish(db, Ping, { id: 'b' }))()
    await kit.settle()
    expect(await service.health()).toEqual({ ok: true, problems: [] })
    await service.stop()
    await kit.publish(Ping, { id: 'c' })
    await kit.settle()
    expect(all(db, 'SELECT * FROM heard')).toEqual(['a', 'b'])
    await service.start()
    await kit.settle()
    expect(all(db, 'SELECT * FROM heard')).toEqual(['a', 'b', 'c'])
  })

  test('a consumer hears of topics with parameters as they appear', async () => {
    const kit = createKit()
    const Regional = event('Regional', 'sales.{region}')
    await kit.service({ name: 'sales', setUp: (service) => service.consumer('all').on(Regional, () => {}) })
    for (const region of ['eu', 'us']) await kit.publish(Regional, { id: 'a' }, { parameters: { region } })
    await kit.settle()
    expect(kit.applied(Regional).map(({ topic }) => topic)).toEqual(['sales.eu', 'sales.us'])
  })

  test("a request gives its result or its error, and can await a saga's outcome through a timeout", async () => {
    const kit = createKit()
    const undone = []
    const slow = defineSaga('slow').step('call', {
      timeoutMs: 60_000,
      run: ({ signal }) => kit.clock.sleep(3_600_000, signal),
      compensate: ({ confirmed }) => undone.push(confirmed),
    })
    const runner = await kit.service({ name: 'runner', setUp: (service) => service.saga(slow) })
    const start = kit.clock.now()
    const outcome = await runner.request('start', async (saga, service) => {
      await service.transaction((tx) => saga.start(tx, 'k', {}))
      return saga.outcome('k', { timeoutMs: 120_000 })
    })
    expect([outcome.failure.reason, undone, kit.clock.now() - start]).toEqual(['timed-out', [false], 60_000])
    await expect(runner.publish(Ping, { id: 1 })).rejects.toMatchObject({ code: 'PAYLOAD_INVALID' })
  })

  test('a transaction that a request does not await still happens', async () => {
    const kit = createKit()
    const service = await kit.service(listener(hear))
    await service.request('forget', (_, service) => {
      service.transaction((tx) => sleep(5).then(() => service.publish(tx, Ping, { id: 'a' })))
    })
    await kit.settle()
    expect(all(service.db, 'SELECT * FROM heard')).toEqual(['a'])
  })

  test('a request may wait for what a handler does', async () => {
    const kit = createKit()
    let answer
    const service = await kit.service(listener(({ key }) => answer(key)))
    const heard = await service.request('ask', async (_, service) => {
      await service.transaction((tx) => service.publish(tx, Ping, { id: 'a' }))
      return new Promise((resolve) => {
        answer = resolve
      })
    })
    expect(heard).toBe('a')
  })

  test("the test may call a service's HTTP API", async () => {
    const kit = createKit()
    const { service, db } = await kit.service(listener(hear))
    const server = createServer(async (_, response) => {
      response.end(await service.transaction((tx) => service.publish(tx, Ping, { id: 'a' })))
    }).listen(0, '127.0.0.1')
    onTestFinished(() => server.close().closeAllConnections())
    await once(server, 'listening')
    const id = await (await fetch(`http://127.0.0.1:${server.address().port}`)).text()
    await kit.settle()
    expect([kit.applied(Ping)[0].id, all(db, 'SELECT * FROM heard')]).toEqual([id, ['a']])
  })

  test('one service may call another from a handler', async () => {
    const kit = createKit()
    const other = await kit.service({ name: 'other', sql: 'CREATE TABLE calls (id)' })
    const call = (_, service) => service.transaction((tx) => tx.exec('INSERT INTO calls VALUES (1)'))
    await kit.service(listener(() => other.request('call', call)))
    await kit.publish(Ping, { id: 'a' })
    await kit.settle()
    expect(one(other.db, 'SELECT count(*) FROM calls')).toBe(1)
  })

  test('kits that run side by side share nothing, and take thousands of events', async () => {
    const counts = await Promise.all(
      [3000, 2].map(async (count) => {
        const kit = createKit()
        const { db } = await kit.service(
          listener(async (...given) => (count > 2 ? hear(...given) : hear(...given, await sleep(5)))),
        )
        await Promise.all(Array.from({ length: count }, (_, id) => kit.publish(Ping, { id: String(id) })))
        await kit.settle()
        return one(db, 'SELECT count(*) FROM heard')
      }),
    )
    expect(counts).toEqual([3000, 2])
  })
})

describe('a test that goes wrong', () => {
  test('stops services that never settle, and says what was still running', async () => {
    const kit = createKit({ maxSteps: 200 })
    await kit.service({
      name: 'echo',
      setUp: (service) =>
        service
          .consumer('both')
          .on(Ping, ({ data }, { tx }) => service.publish(tx, Pong, data))
          .on(Pong, ({ data }, { tx }) => service.publish(tx, Ping, data)),
    })
    await kit.publish(Ping, { id: 'a' })
    const error = await kit.settle().catch((error) => error)
    expect(error.code).toBe('NEVER_SETTLED')
    expect(error.message).toMatch(/after 200 steps \(maxSteps\).*Still running:\n {2}- echo\/both: P[io]ng a\n/)
    expect(error.message).toMatch(/\.\.\. \d+ more steps \.\.\./)
    await expect(kit.settle()).rejects.toBe(error)
  })

  test('names a handler whose promise never settles', async () => {
    const kit = createKit({ stuckAfterMs: 300 })
    await kit.service(listener(() => new Promise(() => {})))
    await kit.publish(Ping, { id: 'a' })
    await expect(kit.settle()).rejects.toMatchObject({
      code: 'STUCK',
      message: expect.stringContaining('- listener/ears: Ping a'),
    })
  })

  test('rejects at the step that breaks an invariant', async () => {
    const kit = createKit()
    const { db } = await kit.service(listener(hear))
    kit.always('one at most', () => expect(all(db, 'SELECT * FROM heard').length).toBeLessThan(2))
    const published = Promise.all(['a', 'b', 'c'].map((id) => kit.publish(Ping, { id })))
    await expect(published.then(kit.settle)).rejects.toThrow(
      /^"one at most" does not hold: expected 2 .*Ping b from step \d$/s,
    )
  })

  test.each([
    [() => createKit({ maxStep: 5 }), 'has no option "maxStep"'],
    [() => createKit({ seed: 1.5 }), 'seed must be a whole number'],
    [() => createKit().service({}), "A service's name"],
    [() => createKit().service({ name: 'a', sql: 'CREATE TABEL' }), 'The sql of a failed'],
    [() => createKit().service({ name: 'a', setup() {} }), 'has no option "setup"'],
    [() => createKit().advance(-1), '0 or more'],
    [() => createKit().published(), 'events from the generated code'],
    [() => createKit().applied('Ping'), 'events from the generated code'],
    [() => createKit().send({ topic: 'ping', value: { id: 'a' } }), 'as text'],
    [() => createKit().always(() => true), 'a name and a function'],
    [(kit) => kit.service({ name: 'a' }).then(() => kit.service({ name: 'a' })), 'already has a service named a'],
    [(kit) => kit.service({ name: 'a' }).then((a) => a.request(() => {})), 'a name and a function'],
    [(kit) => kit.service({ name: 'a' }).then((a) => a.request('settle', kit.settle)), 'cannot run the kit'],
  ])('refuses misuse: %s', async (misuse, message) => {
    await expect((async () => misuse(createKit()))()).rejects.toThrow(message)
  })
})
