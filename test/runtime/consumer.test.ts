import { expect, test } from 'vitest'
import { handlers, lanes } from '../../src/stores/tables.js'
import { systemEnvironment } from '../../src/support/environment.js'
import { freshWorld, onEachStore, rivalFor, storeKinds } from '../support/runtime.js'
import { Echoed, effectsIn, Jumped, publishSteps, Stepped, stepMessage, stepsOn } from '../support/steps.js'

async function setUp(kind) {
  const world = await freshWorld(kind)
  return { ...world, effects: await effectsIn(world.store) }
}

const stepOf = ({ data }) => `${data.key}${data.n}`

onEachStore('a consumer', (kind) => {
  test('applies a repeated event once, within a batch and across batches', async () => {
    const { service, broker, effects } = await setUp(kind)
    const shop = service()
    shop.consumer('billing').on(Stepped, effects.record)
    await broker.send(['a1', 'a1', 'a2'].map((step) => stepMessage(step)))
    await shop.start()
    await shop.drain()
    await broker.send(['a1', 'a2', 'a3'].map((step) => stepMessage(step)))
    await shop.drain()
    expect(await effects.all()).toEqual(['a1', 'a2', 'a3'])
    expect(shop.counts).toMatchObject({ applied: 3, duplicate: 3 })
  })

  test('applies an event once when two instances get it at once, and the first rolls back', async () => {
    const [{ service, effects }, other] = [await setUp(kind), await freshWorld('sqlite')]
    const third = await freshWorld('sqlite')
    let calls = 0
    const shops = [other, third].map(({ broker }) => service({ broker }))
    for (const shop of shops) {
      shop.consumer('billing', { retryDelayMs: 1 }).on(Stepped, async (event, context) => {
        await effects.record(event, context)
        await systemEnvironment.sleep(20)
        if (++calls === 1) throw new Error('first try')
      })
    }
    for (const { broker } of [other, third]) await broker.send(['a1', 'a2', 'a3'].map((step) => stepMessage(step)))
    await Promise.all(shops.map((shop) => shop.start()))
    for (const shop of shops) await shop.drain()
    expect(await effects.all()).toEqual(['a1', 'a2', 'a3'])
  })

  test("takes neither another consumer's event nor another source's id for a repeat", async () => {
    const { service, broker, effects } = await setUp(kind)
    const shop = service()
    shop.consumer('billing').on(Stepped, effects.record)
    shop.consumer('audit').on(Stepped, effects.record)
    await broker.send([stepMessage('a1'), stepMessage('a1', { ce_source: 'third' })])
    await shop.start()
    await shop.drain()
    expect(await effects.all()).toHaveLength(4)
  })

  test("commits a handler's writes and follow-up events together, and a failure costs others no attempt", async () => {
    const { service, broker, effects } = await setUp(kind)
    const shop = service()
    const tries = []
    shop.consumer('billing', { retryDelayMs: 1 }).on(Stepped, async (event, context) => {
      const step = stepOf(event)
      tries.push([step, context.attempt, context.idempotencyKey])
      await effects.record(event, context)
      await shop.publish(context.tx, Echoed, event.data)
      event.data.n = 0
      if (step === 'a2' && context.attempt < 3) throw new TypeError('not yet')
    })
    await publishSteps(shop, 'a1 b1 a2 b2 a3')
    await shop.start()
    await shop.drain()
    expect([await effects.all('a'), await effects.all('b')]).toEqual([
      ['a1', 'a2', 'a3'],
      ['b1', 'b2'],
    ])
    expect((await stepsOn(broker, 'echoes')).sort()).toEqual(['a1', 'a2', 'a3', 'b1', 'b2'])
    expect(tries.filter(([, attempt]) => attempt > 1).map(([step, attempt]) => `${step}:${attempt}`)).toEqual([
      'a2:2',
      'a2:3',
    ])
    expect(new Set(tries.map(([, , key]) => key)).size).toBe(5)
  })

  test('parks an event that keeps failing; its key waits, others go on, and a replay applies it once', async () => {
    const { service, effects, logs } = await setUp(kind)
    const shop = service()
    let calls = 0
    let broken = true
    shop.consumer('billing', { maxAttempts: 3, retryDelayMs: 1 }).on(Stepped, async (event, context) => {
      await effects.record(event, context)
      if (broken && stepOf(event) === 'a1' && ++calls) throw { reason: 'secret\0' }
    })
    shop.consumer('audit').on(Stepped, () => {})
    const [id] = await publishSteps(shop, 'a1 a2 b1')
    await shop.start()
    await shop.drain()
    await publishSteps(shop, 'a3 b2')
    await shop.drain()
    expect(calls).toBe(3)
    expect(await effects.all()).toEqual(['b1', 'b2'])
    const [shown] = await shop.parked.show(id)
    expect(shown).toMatchObject({ owner: 'shop/billing', attempts: 3, waiting: 2, headers: { ce_id: id } })
    expect([shown.error, Buffer.from(shown.value).toString()]).toEqual([
      expect.stringContaining('secret'),
      '{"key":"a","n":1}',
    ])
    expect(JSON.stringify(logs)).toContain(id)
    expect(JSON.stringify(logs)).not.toContain('secret')

    broken = false
    await Promise.all([shop.parked.replay(id), shop.parked.replay({ all: true, owner: 'billing' })])
    await shop.drain()
    expect(await shop.parked.replay(id)).toBe(0)
    expect(await effects.all('a')).toEqual(['a1', 'a2', 'a3'])
    expect(shop.counts.applied).toBe(10)
  })

  test('never applies a discarded event, even when it comes again', async () => {
    const { service, broker, effects } = await setUp(kind)
    const shop = service()
    let broken = true
    shop.consumer('billing', { maxAttempts: 1 }).on(Stepped, (event, context) => {
      if (broken) throw new Error('broken')
      return effects.record(event, context)
    })
    await broker.send([stepMessage('a1'), stepMessage('a2')])
    await shop.start()
    await shop.drain()
    broken = false
    expect(await shop.parked.discard('a1')).toBe(1)
    await broker.send([stepMessage('a1')])
    await shop.drain()
    expect(await effects.all()).toEqual(['a2'])
  })

  test('blames the handler that swallowed the end of its transaction, and not the next', async () => {
    const { service, effects } = await setUp(kind)
    const shop = service()
    const spoil = {
      sqlite: async (tx) => tx.exec('INSERT OR ROLLBACK INTO effects VALUES (0, 0)'),
      postgres: (tx) => tx.query('SELECT 1/0'),
      mongodb: (tx) =>
        tx.client
          .db()
          .collection('effects')
          .insertMany([{ _id: 1 }, { _id: 1 }], { session: tx }),
    }
    shop.consumer('billing', { maxAttempts: 1 }).on(Stepped, async (event, context) => {
      await effects.record(event, context)
      if (stepOf(event) === 'b1') await spoil[kind](context.tx).catch(() => {})
    })
    const ids = await publishSteps(shop, 'a1 b1 c1 d1 e1 f1 g1 h1 i1 j1 k1 l1')
    await shop.start()
    await shop.drain()
    expect(await shop.parked.list()).toMatchObject([{ id: ids[1] }])
    expect((await effects.all()).sort().join('')).toBe('a1c1d1e1f1g1h1i1j1k1l1')
  })

  test('acknowledges nothing while it cannot save a parked event', async () => {
    const { service, database, broker } = await setUp(kind)
    const store = database.open()
    const rows = store.rows.bind(store)
    let full = true
    store.rows = (tx) =>
      new Proxy(rows(tx), {
        get:
          (real, name) =>
          (table, ...rest) =>
            full && name === 'put' && table === lanes
              ? Promise.reject(new Error('disk full'))
              : real[name](table, ...rest),
      })
    const shop = service({ store })
    shop.consumer('billing').on(Stepped, () => {})
    await broker.send([{ ...stepMessage('a1'), value: '{' }])
    await shop.start()
    await expect.poll(async () => (await shop.health()).problems).toMatchObject([{ message: 'disk full' }])
    expect(await broker.lag('shop/billing', ['steps'])).toBe(1)
    full = false
    await shop.drain()
    expect(await shop.parked.list()).toMatchObject([{ id: 'a1' }])
  })

  test('finishes the handler in hand when it stops, and leaves the rest for the next instance', async () => {
    const { service, effects } = await setUp(kind)
    const first = service()
    let stopped
    first.consumer('billing').on(Stepped, async (event, context) => {
      stopped ??= first.stop()
      await systemEnvironment.sleep(50)
      await effects.record(event, context)
    })
    await publishSteps(first, 'a1 a2 a3')
    await first.start()
    await expect.poll(() => stopped !== undefined).toBe(true)
    await stopped
    expect(await effects.all()).toEqual(['a1'])
    const second = service()
    second.consumer('billing').on(Stepped, effects.record)
    await second.start()
    await second.drain()
    expect(await effects.all()).toEqual(['a1', 'a2', 'a3'])
  })

  test('drops stale events only if it opts to', async () => {
    const { service, broker, effects } = await setUp(kind)
    const shop = service()
    const all = []
    shop.consumer('latest', { dropStale: true }).on(Stepped, effects.record)
    shop.consumer('all').on(Stepped, (event) => all.push(stepOf(event)))
    await broker.send(['a3', 'a2'].map((step) => stepMessage(step)))
    await shop.start()
    await shop.drain()
    await broker.send([stepMessage('a1'), stepMessage('a1', { ce_source: 'third' }), stepMessage('a4')])
    await shop.drain()
    expect((await effects.all()).sort()).toEqual(['a1', 'a3', 'a4'])
    expect(all).toHaveLength(5)
    expect(shop.counts.stale).toBe(2)
  })

  test('keeps an event for a newer instance that handles its type, and the later events of its key too', async () => {
    const { service, effects } = await setUp(kind)
    const old = service()
    old.consumer('billing').on(Stepped, effects.record)
    await old.start()
    await publishSteps(old, 'a1')
    await old.drain()
    const newer = service()
    newer.consumer('billing').on(Stepped, effects.record).on(Jumped, effects.record)
    await newer.start()
    await newer.stop()

    await old.transaction((tx) => old.publish(tx, Jumped, { key: 'a', height: 1 }))
    await publishSteps(old, 'a2 b1')
    await expect.poll(async () => (await old.status()).consumers).toMatchObject([{ lag: 0, retrying: 1, waiting: 1 }])
    await expect.poll(() => effects.all()).toEqual(['a1', 'b1'])
    await newer.start()
    await old.drain()
    expect(await effects.all('a')).toEqual(['a1', 'a^', 'a2'])
  })
})

test.skipIf(!storeKinds.includes('postgres'))(
  'a failure counts although another transaction gets the lane as soon as it has rolled back',
  async () => {
    const { service, store } = await setUp('postgres')
    const shop = service()
    const [attempts, rivals] = [[], []]
    shop.consumer('billing', { maxAttempts: 3, retryDelayMs: 1 }).on(Stepped, async (_, { attempt, tx }) => {
      attempts.push(attempt)
      if (attempts.length === 2) rivals.push(await rivalFor(store, tx, lanes))
      throw new Error('broken')
    })
    await publishSteps(shop, 'a1')
    await shop.start()
    await shop.drain()
    await Promise.all(rivals.map(({ ended }) => ended))
    expect(attempts).toEqual([1, 2, 3])
  },
)

test('a type whose handler was removed in an earlier deploy is passed over', async () => {
  const { service, store, effects } = await setUp('sqlite')
  const seen_at = Date.now() - 20_000
  await store
    .rows()
    .put(handlers, [{ consumer: 'shop/billing', topic: 'steps', type: 'Jumped', registered_at: 0, seen_at }])
  const shop = service()
  shop.consumer('billing').on(Stepped, effects.record)
  await shop.transaction((tx) => shop.publish(tx, Jumped, { key: 'a', height: 1 }))
  await publishSteps(shop, 'a1')
  await shop.start()
  await shop.drain()
  expect(await effects.all()).toEqual(['a1'])
  expect(shop.counts.unhandled).toBe(1)
})

test('with a batch of one, no handler runs again because another failed', async () => {
  const shop = (await freshWorld('sqlite')).service()
  const calls = []
  shop.consumer('mailer', { batchSize: 1, maxAttempts: 1 }).on(Stepped, (event) => {
    calls.push(stepOf(event))
    if (event.key === 'b') throw new Error('no')
  })
  await publishSteps(shop, 'a1 b1 c1')
  await shop.start()
  await shop.drain()
  expect(calls).toEqual(['a1', 'b1', 'c1'])
})
