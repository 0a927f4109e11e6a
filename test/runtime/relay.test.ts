import { expect, test } from 'vitest'
import { SendError } from '../../src/index.js'
import { leases, outbox } from '../../src/stores/tables.js'
import { freshWorld, onEachStore } from '../support/runtime.js'
import { Echoed, messagesOn, publishSteps, stepsOn } from '../support/steps.js'

/** The real broker, with `before` in the way of each send. */
function intercepted(broker, before) {
  const send = async (messages) => {
    await before(messages)
    await broker.send(messages)
  }
  return { ...broker, send, close: async () => {} }
}

const has = (messages, step) => messages.some(({ value }) => value === JSON.stringify({ key: step[0], n: +step[1] }))
const ofKey = (steps, key) => steps.filter((step) => step[0] === key)

onEachStore('the relay', (kind) => {
  test('a batch whose reply is lost is sent again with the same ids and bytes, before later events', async () => {
    const { service, broker } = await freshWorld(kind)
    let lost = false
    const shop = service({
      broker: intercepted(broker, async (messages) => {
        if (lost) return
        lost = true
        await broker.send(messages)
        await publishSteps(shop, 'a3 a4')
        throw new Error('The reply was lost')
      }),
    })
    await publishSteps(shop, 'a1 a2')
    await shop.start()
    await shop.drain()
    expect(await stepsOn(broker)).toEqual(['a1', 'a2', 'a1', 'a2', 'a3', 'a4'])
    const [first, , again] = await messagesOn(broker, 'steps')
    expect([again.value, again.headers]).toEqual([first.value, first.headers])
  })

  test('three relays send each event once, and one takes over when another stops', async () => {
    const { service, broker } = await freshWorld(kind)
    const shops = [service(), service(), service()]
    for (const shop of shops) await shop.start()
    for (const [n, shop] of shops.entries()) {
      for (const each of shops) await publishSteps(each, `a${n}`)
      await shop.drain()
      await shop.stop()
    }
    expect((await stepsOn(broker)).join(' ')).toBe('a0 a0 a0 a1 a1 a1 a2 a2 a2')
  })

  test('a relay that wakes after losing its lease marks nothing and releases nothing', async () => {
    const { service, broker, store } = await freshWorld(kind)
    const taken = { token: 99, expires_at: Date.now() + 600_000 }
    const shop = service({
      broker: intercepted(broker, () => store.rows().update(leases, { name: 'relay shop' }, { set: taken })),
    })
    await publishSteps(shop, 'a1')
    await shop.start()
    await expect.poll(() => shop.counts.sent).toBe(1)
    await shop.stop()
    expect(await store.rows().count(outbox, { sent_at: null })).toBe(1)
    expect(await store.rows().find(leases, { where: { name: 'relay shop' } })).toMatchObject([taken])
  })

  test('an event that the broker never takes is parked, and holds only its own key until it is replayed', async () => {
    const { service, broker } = await freshWorld(kind)
    let refusals = 0
    let refusing = true
    const shop = service({
      relay: { batchSize: 3 },
      broker: intercepted(broker, (messages) => {
        if (!refusing || !has(messages, 'a2')) return
        refusals++
        throw new SendError('Too large for steps', { permanent: true })
      }),
    })
    const [, id] = await publishSteps(shop, 'a1 a2 a3 a4 a5 a6 a7 a8 b1')
    await shop.start()
    await shop.drain()
    const settled = refusals
    await publishSteps(shop, 'a9 b2')
    await shop.drain()
    expect((await stepsOn(broker)).sort()).toEqual(['a1', 'b1', 'b2'])
    expect(refusals).toBe(settled)
    expect(await shop.parked.list()).toMatchObject([{ id, owner: 'shop', error: 'Too large for steps', waiting: 7 }])

    refusing = false
    expect(await shop.parked.replay(id)).toBe(1)
    await publishSteps(shop, 'a10')
    await shop.drain()
    expect(ofKey(await stepsOn(broker), 'a').join(' ')).toBe('a1 a2 a3 a4 a5 a6 a7 a8 a9 a10')
    expect((await shop.status()).outbox).toMatchObject({ backlog: 0, parked: 0, waiting: 0, retrying: 0 })
  })

  test('a new relay knows of the keys that an earlier one held, and a discard frees them', async () => {
    const { service, broker } = await freshWorld(kind)
    const refuse = (messages) => has(messages, 'a1') && Promise.reject(new SendError('No', { permanent: true }))
    const first = service({ broker: intercepted(broker, refuse) })
    await publishSteps(first, 'a1')
    await first.start()
    await first.drain()
    await first.stop()
    const second = service()
    await publishSteps(second, 'a2 b1')
    await second.start()
    await second.drain()
    expect(await stepsOn(broker)).toEqual(['b1'])
    expect(await second.parked.discard({ all: true })).toBe(1)
    await second.drain()
    expect(await stepsOn(broker)).toEqual(['b1', 'a2'])
  })
})

test('a missing topic is waited for and reported, while other topics flow', async () => {
  const { service, broker } = await freshWorld('sqlite')
  let missing = true
  const shop = service({
    broker: intercepted(broker, (messages) => {
      if (missing && messages.some(({ topic }) => topic === 'echoes')) {
        throw new SendError('The topic echoes does not exist', { permanent: false, topic: 'echoes' })
      }
    }),
  })
  await publishSteps(shop, 'a1 a2', Echoed)
  await publishSteps(shop, 'b1')
  await shop.start()
  await expect
    .poll(async () => (await shop.health()).problems)
    .toMatchObject([{ message: 'The topic echoes does not exist' }])
  expect(await stepsOn(broker)).toEqual(['b1'])
  missing = false
  await shop.drain()
  expect(await stepsOn(broker, 'echoes')).toEqual(['a1', 'a2'])
  await expect.poll(async () => (await shop.health()).ok).toBe(true)
})

test('an event whose send keeps timing out holds only its own key', async () => {
  const { service, broker } = await freshWorld('sqlite')
  const shop = service({
    broker: intercepted(broker, (all) => has(all, 'a1') && Promise.reject(new Error('Timed out'))),
  })
  await publishSteps(shop, 'a1 b1 a2 b2')
  await shop.start()
  await expect
    .poll(async () => (await shop.status()).outbox)
    .toMatchObject({ backlog: 0, retrying: 1, waiting: 1, parked: 0 })
  expect(await stepsOn(broker)).toEqual(['b1', 'b2'])
})

test('an outage parks nothing, shows in health and status, and ends unaided', async () => {
  const { service, broker, logs } = await freshWorld('sqlite')
  let failures = 0
  const down = () => ++failures <= 6 && Promise.reject(new Error('Connection refused'))
  const shop = service({ broker: { ...intercepted(broker, down), topics: async () => (await down()) || [] } })
  await publishSteps(shop, 'a1 a2')
  await shop.start()
  await expect.poll(async () => (await shop.health()).problems).toMatchObject([{ part: 'relay' }])
  expect((await shop.status()).outbox).toMatchObject({ backlog: 2, parked: 0, retrying: 0 })
  await shop.drain()
  expect(await stepsOn(broker)).toEqual(['a1', 'a2'])
  expect(await shop.health()).toEqual({ ok: true, problems: [] })
  expect(logs.map(({ message }) => message)).toEqual(['Connection refused', 'Working again'])
})

test('a backlog drains without waiting for a poll', async () => {
  const { service, broker } = await freshWorld('sqlite')
  const shop = service({ relay: { batchSize: 2, pollMs: 3_600_000 } })
  await publishSteps(shop, 'a1 a2 a3 a4 a5 a6 a7')
  await shop.start()
  await shop.drain()
  await publishSteps(shop, 'a8')
  await shop.drain()
  expect((await stepsOn(broker)).join(' ')).toBe('a1 a2 a3 a4 a5 a6 a7 a8')
})

test("a relay sends only its own service's events", async () => {
  const { service, broker } = await freshWorld('sqlite')
  const shop = service()
  await publishSteps(service({ name: 'other' }), 'b1')
  await publishSteps(shop, 'a1')
  await shop.start()
  await shop.drain()
  expect(await stepsOn(broker)).toEqual(['a1'])
})
