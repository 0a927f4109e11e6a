import pg from 'pg'
import { expect, test } from 'vitest'
import { createService } from '../../src/index.js'
import { kafkaBroker } from '../../src/kafka.js'
import { postgresStore } from '../../src/postgres.js'
import { redisBroker } from '../../src/redis.js'
import { localBroker } from '../../src/sqlite.js'
import { freshWorld, onEachStore } from '../support/runtime.js'
import { effectsIn, publishSteps, Stepped, stepsOn } from '../support/steps.js'

test('a misspelt or senseless option is refused by name', async () => {
  const { store, broker, service } = await freshWorld('sqlite')
  const create = (options) => () => createService({ name: 'shop', store, broker, ...options })
  expect(create({ name: 'a/b' })).toThrow("service's name")
  expect(create({ store: undefined })).toThrow('needs a store')
  expect(create({ cleanup: false })).toThrow('no option "cleanup"')
  expect(create({ relay: { batchSize: 0 } })).toThrow('batchSize must be')
  expect(create({ relay: { cdc: true } })).toThrow('PostgreSQL or MongoDB')
  expect(() => service().consumer('billing', { maxAttempts: Number.NaN })).toThrow('maxAttempts must be')
  await expect(service().drain({ timeout: 1 })).rejects.toThrow('no option "timeout"')
  expect(() => localBroker('unused.db', { retention: 1 })).toThrow('no option "retention"')
  expect(() => kafkaBroker({ brokers: ['127.0.0.1:1'], tls: true })).toThrow('no option "tls"')
  expect(() => redisBroker('redis://127.0.0.1:1', { shard: 1 })).toThrow('no option "shard"')
  expect(() => postgresStore(new pg.Pool(), { shema: 'events' })).toThrow('no option "shema"')
})

test('publish names a misspelt option, and what it takes in place of an event', async () => {
  const shop = (await freshWorld('sqlite')).service()
  const data = { key: 'a', n: 1 }
  const failure = (work) => expect(shop.transaction(work)).rejects
  await failure((tx) => shop.publish(tx, Stepped, data, { header: {} })).toThrow('no option "header"')
  await failure((tx) => shop.publish(tx, 'Stepped', data)).toThrow('an event from the generated code')
  await failure(() => shop.publish(Stepped, data)).toThrow('takes a transaction, then')
  await failure((tx) => shop.publishAll(tx, [{ event: Stepped, data }])).toThrow('[{ type: Event, data }]')
})

test('a second handler for one event, or one that comes after the start, is refused and not ignored', async () => {
  const shop = (await freshWorld('sqlite')).service()
  shop.consumer('billing').on(Stepped, () => {})
  expect(() => shop.consumer('billing').on(Stepped, () => {})).toThrow('already has a handler')
  await shop.start()
  expect(() => shop.consumer('late')).toThrow('before it starts')
})

test('start and stop can be repeated and overlapped, and a stop sends what was just committed', async () => {
  const { service, broker } = await freshWorld('sqlite')
  const shop = service()
  await Promise.all([shop.start(), shop.start(), shop.stop(), shop.stop(), shop.start()])
  await publishSteps(shop, 'a1')
  await shop.stop()
  expect(await stepsOn(broker)).toEqual(['a1'])
  expect((await shop.health()).problems).toMatchObject([{ part: 'service' }])
})

test('health goes red while a handler is stuck, and when no relay sends', async () => {
  const { service } = await freshWorld('sqlite')
  const parts = async (each) => (await each.health()).problems.map(({ part }) => part)
  const alone = service({ name: 'alone', relay: false, stalledAfterMs: 1 })
  await alone.start()
  await publishSteps(alone, 'z1')
  await expect.poll(() => parts(alone)).toContain('outbox')
  await expect(alone.drain({ timeoutMs: 1 })).rejects.toThrow('1 unsent')

  const shop = service({ stalledAfterMs: 200 })
  let finish
  shop.consumer('billing').on(
    Stepped,
    () =>
      new Promise((resolve) => {
        finish = resolve
      }),
  )
  await shop.start()
  await publishSteps(shop, 'a1')
  await expect.poll(() => parts(shop)).toContain('consumer shop/billing')
  finish()
  await expect.poll(() => parts(shop)).toEqual([])
})

onEachStore('many consumers', (kind) => {
  test('do not deadlock when their handlers outnumber the connections, and use another beside their own', async () => {
    const { service, store, database } = await freshWorld(kind)
    const effects = await effectsIn(store)
    const shared = database.open()
    const shop = service({ store: shared })
    for (let n = 0; n < 24; n++) {
      shop.consumer(`c${n}`).on(Stepped, async (event, context) => {
        await shared.unsent('shop', { limit: 1, maxBytes: 1, skip: [] })
        await effects.record(event, context)
      })
    }
    await publishSteps(shop, 'a1 b1')
    await shop.start()
    await shop.drain({ timeoutMs: 60_000 })
    expect(await effects.all()).toHaveLength(48)
  })
})
