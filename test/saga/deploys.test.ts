import { expect, onTestFinished, test } from 'vitest'
import { openDatabase } from '../../examples/trips/connect.js'
import { RefundPayment } from '../../generated/index.js'
import { defineSaga, EventsealError } from '../../src/index.js'
import { startProxy } from '../rig/index.js'
import { onEachStore } from '../support/runtime.js'
import {
  begin,
  booking,
  ending,
  history,
  local,
  MINUTE,
  payment,
  reserve,
  sagaWorld,
  sent,
  supplier,
  waitsForReply,
} from './support.js'

/** A saga with these steps, of which `reserve` waits for a reply. Its local steps record which build ran them. */
function build(service, label, steps, options) {
  return steps.reduce(
    (saga, name) => saga.step(name, name === 'reserve' ? reserve : local(service, `${label} ${name}`)),
    defineSaga('book', options),
  )
}

const OLD = ['reserve', 'a', 'b']

async function underWay(kind) {
  const world = await sagaWorld(kind)
  const old = world.service()
  const book = old.saga(build(old, 'old', OLD))
  await old.start()
  await begin(old, book)
  await waitsForReply(book, 'ReserveSeats')
  await old.stop()
  await supplier(world).start()
  return world
}

onEachStore('a deploy', (kind) => {
  test.each([
    ['a step inserted', ['reserve', 'new', 'a', 'b']],
    ['a step renamed', ['reserve', 'c', 'b']],
    ['a step removed', ['reserve', 'b']],
    ['a higher version', OLD, { version: 2 }],
  ])(
    'with %s runs no wrong step: the saga is reported as stranded until its definition is back',
    async (_, steps, options) => {
      const world = await underWay(kind)
      const next = world.service()
      const book = next.saga(build(next, 'next', steps, options))
      await next.start()
      expect(world.logs).toContainEqual(expect.objectContaining({ level: 'error', saga: 'book', version: 1, count: 1 }))
      await expect.poll(() => history(book)).toContain('got SeatsReserved')
      world.advance(MINUTE)
      await next.drain()
      expect(await next.sagas.list({ state: 'stranded' })).toMatchObject([{ key: 't-1', stranded: true }])
      expect((await next.status()).sagas.stranded).toBe(1)
      expect(await world.effects()).toEqual(['reserve'])
      await next.stop()

      const both = world.service()
      const sagas = both.saga(build(both, 'next', steps, options), build(both, 'old', OLD))
      await both.start()
      expect(await both.sagas.list({ state: 'stranded' })).toEqual([])
      await ending(sagas)
      await begin(both, sagas, 't-2')
      await ending(sagas, 't-2')
      expect(await world.effects()).toEqual([
        'reserve',
        'old a',
        'old b',
        'reserve',
        ...steps.slice(1).map((name) => `next ${name}`),
      ])
    },
  )

  test('that leaves the steps alone strands nothing', async () => {
    const world = await underWay(kind)
    const next = world.service()
    const book = next.saga(build(next, 'next', OLD))
    await next.start()
    await ending(book)
    expect(await world.effects()).toEqual(['reserve', 'next a', 'next b'])
    expect(world.logs.filter(({ level }) => level === 'error')).toEqual([])
  })

  test('that rolls lets each instance run only the definition that it has', async () => {
    const world = await sagaWorld(kind)
    const [old, next] = [world.service(), world.service()]
    const sagas = [old.saga(build(old, 'old', OLD)), next.saga(build(next, 'next', ['reserve', 'c']))]
    await Promise.all([old.start(), next.start(), supplier(world).start()])
    for (let n = 0; n < 6; n++) await begin([old, next][n % 2], sagas[n % 2], `t-${n}`)
    for (let n = 0; n < 6; n++) await ending(sagas[0], `t-${n}`)
    const ran = (await world.effects()).filter((what) => what !== 'reserve').sort()
    expect(ran).toEqual(['next c', 'old a', 'old b'].flatMap((what) => [what, what, what]))
  })
})

onEachStore('a restart', (kind) => {
  test('resumes every saga with no new start, through a cut database, and fires each overdue timer once', async () => {
    const world = await sagaWorld(kind)
    // Nobody answers this command.
    const hanging = (service) =>
      service.saga(
        defineSaga('hang').step('refund', {
          send: RefundPayment,
          data: payment,
          timeoutMs: MINUTE,
          compensate: ({ tx }) => service.write(tx, 'timed out'),
        }),
      )
    const before = world.service()
    const [book, hang] = [booking(before), hanging(before)]
    const keys = Array.from({ length: 10 }, (_, n) => `t-${n}`)
    await before.start()
    for (const key of keys) await Promise.all([begin(before, book, key), begin(before, hang, key)])
    for (const key of keys)
      await Promise.all([waitsForReply(book, 'ReserveSeats', key), waitsForReply(hang, 'RefundPayment', key)])
    await before.stop()
    const desk = supplier(world)
    await desk.start()
    await desk.drain()
    world.advance(2 * MINUTE)

    const proxy = kind === 'sqlite' ? undefined : await startProxy(world.database.address)
    const database = await openDatabase(proxy?.address ?? world.database.address)
    onTestFinished(async () => {
      await database.close()
      await proxy?.close()
    })
    const after = world.service('trips', { store: database.store })
    booking(after)
    hanging(after)
    await after.start()
    for (const ms of [5, 20, 40, 80]) {
      await world.environment.sleep(ms)
      proxy?.cut()
    }
    for (const key of keys) {
      expect((await ending(book, key)).state).toBe('completed')
      expect((await ending(hang, key)).failure.reason).toBe('timed-out')
    }
    expect((await world.effects()).sort()).toEqual(
      ['charge', 'draft', 'reserve', 'timed out'].flatMap((what) => keys.map(() => what)),
    )
  })

  test("a step's writes, its command and the saga's state commit together or not at all", async () => {
    const world = await sagaWorld(kind)
    const store = world.database.open()
    const { transaction } = store
    let transactions = 0
    // Every other transaction dies just before its commit, as it would with its process.
    store.transaction = (work) =>
      transaction.call(store, async (tx) => {
        const result = await work(tx)
        if (transactions++ % 2 === 0) throw new EventsealError('STORE_UNAVAILABLE', 'The connection was lost')
        return result
      })
    const [trips, web] = [world.service('trips', { store }), world.service()]
    const [book] = [web, trips].map(booking)
    await Promise.all([trips.start(), supplier(world).start()])
    await begin(web, book)
    expect((await ending(book)).state).toBe('completed')
    expect(await world.effects()).toEqual(['draft', 'reserve', 'charge'])
    expect((await sent(world, 'trips')).map(({ type }) => type)).toEqual(['ReserveSeats', 'ChargePayment'])
    expect(await trips.parked.list()).toEqual([])
  })
})
