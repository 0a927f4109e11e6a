// Each folder of fixtures/ holds the tables of one released version, with work under way. Every later version must
// finish that work. Once a version is released its folder never changes; EVENTSEAL_WRITE_FIXTURES=1 writes the newest.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { SendError } from 'eventseal'
import { describe, expect, test } from 'vitest'
import { migrations } from '../../src/stores/migrations.js'
import { leases } from '../../src/stores/tables.js'
import { begin, booking, ending, MINUTE, sagaWorld, supplier, waitsForReply } from '../saga/support.js'
import { storeKinds } from '../support/runtime.js'
import { messagesOn, publishSteps, Stepped, stepMessage, stepsOn } from '../support/steps.js'
import { dumps } from './dumps.js'

const WRITTEN_AT = Date.UTC(2026, 0, 1)
const folder = new URL('./fixtures/', import.meta.url)
const fileOf = (version, kind, part) => new URL(`${version}/${kind}.${part}.txt`, folder)

async function write(kind) {
  const world = await sagaWorld(kind)
  world.advance(WRITTEN_AT - Date.now())
  const send = (messages) =>
    messages.some(({ key }) => key === 'x')
      ? Promise.reject(new SendError('too large', { permanent: true }))
      : world.broker.send(messages)
  const shop = world.service('shop', { broker: { ...world.broker, send, close: async () => {} } })
  for (const [name, maxAttempts, failing] of [
    ['parks', 1, 'p'],
    ['retries', 8, 'r'],
  ]) {
    shop.consumer(name, { maxAttempts, retryDelayMs: MINUTE }).on(Stepped, ({ data }) => {
      // Not an Error, whose stack would put this checkout's paths in the fixture.
      if (data.key === failing) throw 'broken'
    })
  }
  await world.broker.send(['a1', 'p1', 'p2', 'r1'].map((step) => stepMessage(step)))
  await shop.start()
  await publishSteps(shop, 'x1 x2')
  const held = {
    outbox: { backlog: 0, parked: 1 },
    consumers: [
      { lag: 0, parked: 1, waiting: 1 },
      { lag: 0, retrying: 1 },
    ],
  }
  await expect.poll(() => shop.status()).toMatchObject(held)
  await shop.stop()
  await publishSteps(shop, 'u1 u2')
  // As if its relay had died in the middle of a send.
  await world.store.rows().update(leases, { name: 'relay shop' }, { set: { expires_at: WRITTEN_AT + 5000 } })

  const trips = world.service('trips', { relay: false })
  const book = booking(trips)
  await trips.start()
  await begin(trips, book)
  await waitsForReply(book, 'ReserveSeats')
  await trips.stop()

  const version = `v${migrations.length}`
  mkdirSync(new URL(version, folder), { recursive: true })
  writeFileSync(fileOf(version, kind, 'script'), world.store.migrationScript())
  writeFileSync(fileOf(version, kind, 'rows'), await dumps[kind].dump(world.database.address))
}

if (process.env.EVENTSEAL_WRITE_FIXTURES) test.each(storeKinds)('writes the fixture of %s', write)

describe.each(readdirSync(folder).flatMap((version) => storeKinds.map((kind) => [version, kind])))(
  'the tables of %s on %s',
  (version, kind) => {
    const read = (part) => readFileSync(fileOf(version, kind, part), 'utf8')

    test('are still what their migrations make', async () => {
      const { store } = await sagaWorld(kind)
      expect(store.migrationScript().split('\n')).toEqual(expect.arrayContaining(read('script').split('\n')))
    })

    test('are opened, and their unsent, parked, retrying and waiting work is finished, once', async () => {
      const world = await sagaWorld(kind)
      await dumps[kind].restore(world.database.address, read('script'), read('rows'))
      world.advance(WRITTEN_AT + 2 * MINUTE - Date.now())
      const shop = world.service('shop')
      for (const name of ['parks', 'retries']) {
        shop.consumer(name).on(Stepped, ({ data }, { tx }) => shop.write(tx, `${name} ${data.key}${data.n}`))
      }
      await world.broker.send(['a1', 'p1', 'p2', 'r1'].map((step) => stepMessage(step)))
      await shop.start()
      await shop.drain()
      expect((await shop.parked.list()).map(({ owner, key }) => `${owner} ${key}`).sort()).toEqual([
        'shop x',
        'shop/parks p',
      ])
      await shop.parked.replay({ all: true })
      await publishSteps(shop, 'u3')
      await shop.drain()

      const own = ['u1', 'u2', 'u3', 'x1', 'x2']
      expect((await stepsOn(world.broker)).slice(4).sort()).toEqual(own)
      expect((await messagesOn(world.broker, 'steps')).findLast(({ key }) => key === 'u').headers.ce_keysequence).toBe(
        '3',
      )
      expect((await world.effects()).sort()).toEqual([
        ...['p1', 'p2', ...own].map((step) => `parks ${step}`),
        ...['r1', ...own].map((step) => `retries ${step}`),
      ])

      const trips = world.service('trips')
      const book = booking(trips)
      await Promise.all([trips.start(), supplier(world).start()])
      expect(await ending(book)).toMatchObject({ state: 'completed' })
      expect((await world.effects()).slice(13)).toEqual(['reserve', 'charge'])
    })
  },
)
