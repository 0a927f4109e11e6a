import Sqlite from 'better-sqlite3'
import { expect, test } from 'vitest'
import { OrderCancelled, OrderPaid } from '../../generated/index.js'
import { defineSaga } from '../../src/index.js'
import { sqliteStore } from '../../src/sqlite.js'
import { onEachStore } from '../support/runtime.js'
import { begin, booking, ending, local, MINUTE, sagaWorld, sent, supplier, waitsForReply } from './support.js'

const paid = { orderId: 't-1', paymentId: 'p-1', paid: { amount: 1, currency: 'EUR' } }

onEachStore('starting a saga', (kind) => {
  test('it runs its steps in order, and gives their results', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const book = booking(trips)
    await Promise.all([trips.start(), supplier(world).start()])
    await begin(trips, book)
    expect(await ending(book)).toEqual({
      state: 'completed',
      results: { reserve: { tripId: 't-1', bookingId: 'b-1' }, charge: { tripId: 't-1', paymentId: 'p-1' } },
    })
    expect(await world.effects()).toEqual(['draft', 'reserve', 'charge'])
  })

  test("it starts only if the caller's transaction commits", async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const book = booking(trips)
    await trips.start()
    const rolledBack = trips.transaction(async (tx) => {
      await book.start(tx, 't-1', {})
      throw new Error('no')
    })
    await expect(rolledBack).rejects.toThrow('no')
    expect(await book.find('t-1')).toBeUndefined()
    await expect(book.outcome('t-1')).rejects.toMatchObject({ code: 'SAGA_NOT_FOUND' })
    await expect(book.start(undefined, 't-1', {})).rejects.toMatchObject({ code: 'NO_TRANSACTION' })
  })

  test('a start that is not awaited still commits whole', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const sagas = trips.saga(
      defineSaga('locking')
        .lock(() => ['a', 'b', 'c'])
        .step('work', local(trips, 'work')),
    )
    await trips.transaction((tx) => void sagas.start(tx, 't-1', {}))
    expect(await world.all('eventseal_saga_locks')).toHaveLength(3)
  })

  test('starts that race on two instances make one saga and one first command', async () => {
    const world = await sagaWorld(kind)
    const instances = [world.service(), world.service()].map((service) => [service, booking(service)])
    await Promise.all(instances.map(([service]) => service.start()))
    const starts = await Promise.all([...instances, ...instances].map(([service, book]) => begin(service, book)))
    expect(starts.filter(({ isNew }) => isNew)).toHaveLength(1)
    await waitsForReply(instances[0][1], 'ReserveSeats')
    expect((await sent(world, 'trips')).map(({ type }) => type)).toEqual(['ReserveSeats'])
    expect(await world.effects()).toEqual(['draft'])
  })

  test('a key does not start its saga again, even after clean-up', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service('trips', { cleanUp: { sagasMs: 60 * MINUTE, everyMs: 20 } })
    const once = trips.saga(defineSaga('once').step('work', local(trips, 'work')))
    await trips.start()
    await begin(trips, once, 't-1', { note: 'private' })
    await ending(once)
    expect(await begin(trips, once)).toMatchObject({ isNew: false })

    world.advance(61 * MINUTE)
    await expect.poll(() => once.find('t-1')).toMatchObject({ state: 'completed', input: null, history: [] })
    expect(await trips.sagas.list({ state: 'completed' })).toEqual([])
    await expect(once.outcome('t-1')).rejects.toMatchObject({ code: 'SAGA_CLEANED_UP' })
    expect(await begin(trips, once)).toMatchObject({ isNew: false })
    await trips.drain()
    expect(await world.effects()).toEqual(['work'])
  })

  test('an event starts one, and an event that comes before the start is kept until then', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const book = booking(trips)
    trips.consumer('start').on(OrderPaid, (event, { tx }) => book.start(tx, event.data.orderId, event.data))
    trips
      .consumer('stop', { retryDelayMs: 20, maxAttempts: Infinity })
      .on(OrderCancelled, (event, { tx }) => book.cancel(tx, event.data.orderId))
    await trips.start()
    await trips.transaction((tx) => trips.publish(tx, OrderCancelled, { orderId: 't-1', reason: 'customer-request' }))
    await expect.poll(() => trips.counts.failed).toBeGreaterThan(0)
    await trips.transaction((tx) => trips.publish(tx, OrderPaid, paid))
    await expect.poll(async () => (await book.find('t-1'))?.failure?.reason).toBe('cancelled')
    expect((await book.find('t-1')).input).toEqual(paid)
  })

  test('a process that never starts can begin a saga, and await it', async () => {
    const world = await sagaWorld(kind)
    const [web, worker] = [world.service(), world.service()]
    const [sagas] = [web, worker].map((each) =>
      each.saga(defineSaga('sum').step('add', { run: ({ input }) => input + 1 })),
    )
    await begin(web, sagas, 't-1', 1)
    await expect(sagas.outcome('t-1', { timeoutMs: 10 })).rejects.toMatchObject({ code: 'SAGA_UNFINISHED' })
    await expect(sagas.outcome('t-1', { signal: AbortSignal.timeout(10) })).rejects.toMatchObject({
      name: 'TimeoutError',
    })
    const outcome = ending(sagas)
    await worker.start()
    expect(await outcome).toEqual({ state: 'completed', results: { add: 2 } })
  })

  test('any text is a key or an input, and what cannot be kept is refused before writing', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const echo = trips.saga(
      defineSaga('echo')
        .lock(({ entity = 'a' }) => entity)
        .step('echo', { run: ({ input }) => input }),
    )
    await trips.start()
    const key = `'"; $where/😀`
    const input = { entity: key, text: '\0\ud800', $set: { 'a.b': 1 } }
    await begin(trips, echo, key, input)
    expect((await ending(echo, key)).results.echo).toEqual(input)

    for (const [key, input, code] of [
      ['', {}, 'KEY_INVALID'],
      [7, {}, 'KEY_INVALID'],
      ['x'.repeat(801), {}, 'KEY_INVALID'],
      ['k', { entity: null }, 'KEY_INVALID'],
      ['k', { seats: new Map() }, 'SAGA_DATA_INVALID'],
      ['k', { text: 'x'.repeat(1_000_001) }, 'SAGA_DATA_TOO_LARGE'],
    ])
      await expect(begin(trips, echo, key, input)).rejects.toMatchObject({ code })
    expect(await world.all('eventseal_sagas')).toHaveLength(1)
  })
})

test("a saga starts inside better-sqlite3's own synchronous transaction, unless it takes locks", async () => {
  const world = await sagaWorld('sqlite')
  const db = new Sqlite(world.database.address)
  const trips = world.service('trips', { store: sqliteStore(db) })
  const plain = trips.saga(defineSaga('plain').step('work', local(trips, 'work')))
  const locking = trips.saga(
    defineSaga('locking')
      .lock(() => 'a')
      .step('work', local(trips, 'work')),
  )
  await trips.migrate()
  db.transaction(() => void plain.start(db, 't-1', {}))()
  const both = db.transaction(() => {
    void plain.start(db, 't-2', {})
    void locking.start(db, 't-2', {})
  })
  expect(both).toThrow(/service\.transaction/)
  await trips.start()
  expect((await ending(plain)).state).toBe('completed')
  expect(await plain.find('t-2')).toBeUndefined()
})
