import mongoose from 'mongoose'
import { expect, onTestFinished, test } from 'vitest'
import { counter, defineSaga, twoVersions, versioned } from '../../src/index.js'
import { mongoStore } from '../../src/mongodb.js'
import { onEachStore, storeKinds } from '../support/runtime.js'
import { begin, ending, reserve, sagaWorld, supplier, waitsForReply } from './support.js'

async function setUp(kind, rows) {
  const world = await sagaWorld(kind)
  await world.table('records', 'amount INTEGER, label TEXT, version INTEGER', rows)
  const records = async () => (await world.all('records')).map(({ id, amount, label }) => [id, amount, label]).sort()
  return { world, trips: world.service(), records }
}

const table = { table: 'records', key: 'id' }
const refusing = { reserve: (key) => key.startsWith('no') && 'refuse' }

onEachStore('a counter', (kind) => {
  const options = { ...table, column: 'amount', floor: 0 }

  test('racing subtractions lose no update, and stop at the floor', async () => {
    const { trips, records } = await setUp(kind, [{ id: 'a', amount: 10, label: '' }])
    const balances = counter(trips.store, options)
    const taken = await Promise.all(
      Array.from({ length: 8 }, () => trips.transaction((tx) => balances.tryAdd(tx, 'a', -3))),
    )
    expect(taken.filter(Boolean)).toHaveLength(3)
    expect(await records()).toEqual([['a', 1, '']])
  })

  test('its step is undone by the inverse, which keeps what others did meanwhile', async () => {
    const { world, trips, records } = await setUp(kind, [{ id: 'a', amount: 10, label: '' }])
    const balances = counter(trips.store, options)
    const pay = trips.saga(
      defineSaga('pay')
        .step(
          'debit',
          balances.step(({ input }) => input),
        )
        .step('reserve', reserve),
    )
    await trips.start()
    for (const [key, amount] of Object.entries({ no: -4, yes: -5 })) {
      await begin(trips, pay, key, { key: 'a', amount })
      await waitsForReply(pay, 'ReserveSeats', key)
    }
    await begin(trips, pay, 'poor', { key: 'a', amount: -2 })
    await begin(trips, pay, 'nobody', { key: 'b', amount: 1 })
    expect((await ending(pay, 'poor')).failure.refusal).toBe('BelowFloor')
    expect((await ending(pay, 'nobody')).failure.refusal).toBe('NoSuchRecord')
    await supplier(world, refusing).start()
    await Promise.all([ending(pay, 'no'), ending(pay, 'yes')])
    expect(await records()).toEqual([['a', 5, '']])
  })

  test('a key that is not text or a number, or an amount that is not whole, changes nothing', async () => {
    const { trips, records } = await setUp(kind, [{ id: 'a', amount: 10, label: '' }])
    const balances = counter(trips.store, options)
    for (const [key, amount] of [
      [{ gte: '' }, 1],
      [undefined, 1],
      ['a', 0.5],
      ['a', '1'],
      ['a', Number.NaN],
    ])
      await expect(trips.transaction((tx) => balances.add(tx, key, amount))).rejects.toMatchObject({
        code: 'OPTION_INVALID',
      })
    expect(await records()).toEqual([['a', 10, '']])
  })
})

onEachStore('two-version records', (kind) => {
  test('a reader sees no pending change: completion promotes it, and compensation drops it', async () => {
    const old = ['no-change', 'no-removal', 'yes-change', 'yes-removal'].map((id) => ({ id, amount: 1, label: 'old' }))
    const { world, trips, records } = await setUp(kind, old)
    const versions = twoVersions(trips.store, table)
    const edit = trips.saga(
      defineSaga('edit')
        .step(
          'draft',
          versions.step(({ key, input }) => ({ key, change: input })),
        )
        .step('reserve', reserve),
    )
    const changes = { change: { label: 'new' }, removal: null, creation: { amount: 2, label: 'new' } }
    const keys = ['no', 'yes'].flatMap((answer) => Object.keys(changes).map((what) => `${answer}-${what}`))
    await trips.start()
    for (const key of keys) await begin(trips, edit, key, changes[key.split('-')[1]])
    for (const key of keys) await waitsForReply(edit, 'ReserveSeats', key)

    expect(await records()).toEqual(old.map(Object.values))
    expect(await versions.approved('yes-creation')).toBeUndefined()
    expect(await versions.pending('yes-change')).toMatchObject({ amount: 1, label: 'new' })
    expect(await versions.pending('yes-removal')).toBeNull()
    await trips.transaction((tx) => counter(trips.store, { ...table, column: 'amount' }).add(tx, 'yes-change', 6))

    await supplier(world, refusing).start()
    await Promise.all(keys.map((key) => ending(edit, key)))
    expect(await records()).toEqual([
      ['no-change', 1, 'old'],
      ['no-removal', 1, 'old'],
      ['yes-change', 7, 'new'],
      ['yes-creation', 2, 'new'],
    ])
    expect(await world.all('eventseal_pending_versions')).toEqual([])
  })

  test('a record has one pending version, which only its owner adds to, promotes or drops', async () => {
    const { trips, records } = await setUp(kind, [])
    const versions = twoVersions(trips.store, table)
    const propose = (owner, change) => trips.transaction((tx) => versions.propose(tx, owner, { key: 'a', change }))
    await propose('first', { amount: 1 })
    await expect(propose('second', { amount: 2 })).rejects.toMatchObject({ refusal: 'AlreadyPending' })
    await expect(propose('first', { label: [{ at: new Date() }] })).rejects.toThrow('toRow')
    await propose('first', { label: 'more' })
    const settle = (how, owner) => trips.transaction((tx) => versions[how](tx, owner, 'a'))
    expect([await settle('drop', 'second'), await settle('promote', 'second')]).toEqual([false, false])
    expect([await settle('promote', 'first'), await settle('promote', 'first')]).toEqual([true, false])
    expect(await records()).toEqual([['a', 1, 'more']])
  })
})

function repricing(service, prices, changes) {
  return service.saga(
    defineSaga('reprice')
      .step('read', { run: ({ tx, input }) => prices.read(tx, input) })
      .step('reserve', reserve)
      .pivot('write', { run: ({ tx, results }) => prices.write(tx, results.read, changes) }),
  )
}

onEachStore('a reread value', (kind) => {
  test('a saga whose record changed since it was read is compensated, and overwrites nothing', async () => {
    const rows = [
      { id: 'changed', amount: 1, label: '', version: 0 },
      { id: 'quiet', amount: 1, label: '', version: null },
    ]
    const { world, trips, records } = await setUp(kind, rows)
    const prices = versioned(trips.store, { ...table, version: 'version' })
    const reprice = repricing(trips, prices, { amount: 2 })
    await trips.start()
    for (const { id } of rows) await begin(trips, reprice, id, id)
    for (const { id } of rows) await waitsForReply(reprice, 'ReserveSeats', id)
    await trips.transaction(async (tx) => prices.write(tx, await prices.read(tx, 'changed'), { amount: 9 }))
    await supplier(world).start()
    expect((await ending(reprice, 'changed')).failure).toMatchObject({ step: 'write', refusal: 'Stale' })
    expect((await ending(reprice, 'quiet')).state).toBe('completed')
    expect(await records()).toEqual([
      ['changed', 9, ''],
      ['quiet', 2, ''],
    ])
    expect(await world.effects()).toContain('release')
  })

  test('of racing writers that read one version, one wins', async () => {
    const { trips } = await setUp(kind, [{ id: 'a', amount: 1, version: 3 }])
    const prices = versioned(trips.store, { ...table, version: 'version' })
    const read = await trips.transaction((tx) => prices.read(tx, 'a'))
    const wins = await Promise.all(
      [1, 2, 3, 4].map((amount) => trips.transaction((tx) => prices.tryWrite(tx, read, { amount }))),
    )
    expect(wins.filter(Boolean)).toHaveLength(1)
  })
})

test.skipIf(!storeKinds.includes('mongodb'))(
  "the countermeasures work with Mongoose's ids, dates and __v",
  async () => {
    const world = await sagaWorld('mongodb')
    const connection = await mongoose.createConnection(world.database.address).asPromise()
    onTestFinished(() => connection.close())
    const Fare = connection.model(
      'Fare',
      new mongoose.Schema({ amount: Number, from: Date }, { optimisticConcurrency: true }),
    )
    const [changed, quiet] = await Fare.create([{ amount: 1 }, { amount: 1 }])
    const trips = world.service('trips', { store: mongoStore(connection.db) })
    const fares = { table: Fare.collection.name, key: '_id', toKey: (id) => new mongoose.Types.ObjectId(id) }
    const reprice = repricing(trips, versioned(trips.store, { ...fares, version: '__v' }), { amount: 2 })
    await trips.start()
    for (const { id } of [changed, quiet]) {
      await begin(trips, reprice, id, id)
      await waitsForReply(reprice, 'ReserveSeats', id)
    }
    await changed.set({ amount: 9 }).save()
    await supplier(world).start()
    expect((await ending(reprice, changed.id)).failure.refusal).toBe('Stale')
    expect((await ending(reprice, quiet.id)).state).toBe('completed')
    await expect(quiet.set({ amount: 5 }).save()).rejects.toBeInstanceOf(mongoose.Error.VersionError)

    const versions = twoVersions(trips.store, { ...fares, toRow: (fare) => ({ ...fare, from: new Date(fare.from) }) })
    const { id } = new Fare()
    await connection.transaction(async (tx) => {
      await versions.propose(tx, 'me', { key: id, change: { amount: 3, from: '2030-01-01T00:00:00Z' } })
      await versions.promote(tx, 'me', id)
      await counter(trips.store, { ...fares, column: 'amount' }).add(tx, id, 1)
    })
    expect(await Fare.findById(id).lean()).toMatchObject({ amount: 4, from: new Date('2030-01-01T00:00:00Z') })
  },
)
