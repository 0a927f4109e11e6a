import Database from 'better-sqlite3'
import { expect, test } from 'vitest'
import { inbox, outbox } from '../../src/stores/tables.js'
import { freshWorld, onEachStore } from '../support/runtime.js'
import { effectsIn, messagesOn, publishSteps, Stepped, stepMessage } from '../support/steps.js'

const cleanUp = { sentMs: 0, inboxMs: 0, everyMs: 10 }

onEachStore('clean-up', (kind) => {
  test('removes sent rows from two instances at once, and never an unsent one', async () => {
    const { service, store } = await freshWorld(kind)
    const relay = service({ cleanUp: false })
    await publishSteps(relay, Array.from({ length: 4500 }, (_, n) => `a${n}`).join(' '))
    await relay.start()
    await relay.drain()
    await relay.stop()
    await publishSteps(relay, 'b1 b2')
    const cleaners = [service({ cleanUp, relay: false }), service({ cleanUp, relay: false })]
    await Promise.all(cleaners.map((each) => each.start()))
    await expect.poll(() => store.rows().count(outbox, {})).toBe(2)
    expect(await store.rows().count(outbox, { sent_at: null })).toBe(2)
    for (const each of cleaners) expect((await each.health()).problems).toEqual([])
  })

  test('forgets inbox rows, yet neither a rewind nor a late repeat applies an event twice', async () => {
    const { service, store, broker, brokerFile } = await freshWorld(kind)
    const effects = await effectsIn(store)
    const shop = service({ cleanUp })
    shop.consumer('billing').on(Stepped, effects.record)
    await publishSteps(shop, 'a1 a2')
    const unsequenced = stepMessage('c1', { ce_keysequence: undefined })
    await broker.send([{ topic: 'steps', key: null, headers: {}, value: '{"key":"b","n":1}' }, unsequenced])
    await shop.start()
    await shop.drain()
    await expect.poll(() => store.rows().count(inbox, {})).toBe(0)
    await shop.stop()

    const log = new Database(brokerFile)
    log.exec('DELETE FROM eventseal_log_groups')
    log.close()
    await broker.send((await messagesOn(broker, 'steps')).filter(({ key }) => key === 'a'))
    await broker.send([unsequenced, { topic: 'steps', key: null, headers: {}, value: '{"key":"b","n":2}' }])
    await publishSteps(shop, 'a3')
    await shop.start()
    await shop.drain()
    expect((await effects.all()).sort()).toEqual(['a1', 'a2', 'a3', 'b1', 'b2', 'c1'])
    // Nothing can tell this repeat from a new event any more, so a person is asked.
    expect((await shop.parked.list()).every(({ id, code }) => id === 'c1' && code === 'EVENT_TOO_OLD')).toBe(true)
  })
})

test('an old event that was never seen is not mistaken for a forgotten one', async () => {
  const { service, store, broker } = await freshWorld('sqlite')
  const effects = await effectsIn(store)
  const shop = service({ cleanUp })
  shop.consumer('billing').on(Stepped, effects.record)
  await broker.send([stepMessage('a5'), stepMessage('c1', { ce_keysequence: undefined })])
  await shop.start()
  await shop.drain()
  await expect.poll(() => store.rows().count(inbox, {})).toBe(0)
  await broker.send([
    stepMessage('b1', { ce_time: '2001-01-01T00:00:00Z' }),
    // The producer's database was restored, so its sequence has started again.
    stepMessage('a1', { ce_time: '2027-02-01T00:00:00Z' }),
    stepMessage('d1', { ce_keysequence: undefined, ce_time: '2001-01-01T00:00:00Z' }),
  ])
  await shop.drain()
  expect(await effects.all()).toEqual(['a5', 'c1', 'b1', 'a1'])
  expect(await shop.parked.list()).toMatchObject([{ id: 'd1', code: 'EVENT_TOO_OLD' }])
  await shop.parked.replay('d1')
  await shop.drain()
  expect(await effects.all('d')).toEqual(['d1'])
})
