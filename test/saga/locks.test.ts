import { expect, test } from 'vitest'
import { defineSaga, Refusal, SagaLockedError } from '../../src/index.js'
import { onEachStore } from '../support/runtime.js'
import { begin, ending, MINUTE, reserve, sagaWorld, supplier, waitsForReply } from './support.js'

/** A saga that records when it enters and leaves, and in between waits for a reply. */
function visit(service, name = 'visit', options = {}) {
  return service.saga(
    defineSaga(name)
      .lock(({ entities }) => entities, options)
      .step('enter', { run: ({ tx, key }) => service.write(tx, `enter ${key}`) })
      .step('reserve', { ...reserve, compensate: undefined })
      .step('check', {
        maxAttempts: 1,
        run: ({ input }) => input.throws && Promise.reject(input.throws === 'error' ? new Error() : new Refusal('No')),
      })
      .onEnd(({ tx, key }) => service.write(tx, `leave ${key}`)),
  )
}

const visits = async (world) => (await world.effects()).filter((what) => what !== 'reserve')

async function expectNoLocks(world) {
  expect([await world.all('eventseal_saga_locks'), await world.all('eventseal_saga_waiters')]).toEqual([[], []])
}

onEachStore('semantic locks', (kind) => {
  test('sagas take turns in the order in which they started, also across a restart', async () => {
    const world = await sagaWorld(kind)
    const first = world.service()
    const sagas = visit(first)
    const keys = ['e', 'b', 'd', 'a', 'c']
    await first.start()
    const ids = []
    for (const key of keys) ids.push((await begin(first, sagas, key, { entities: ['trip'] })).id)
    await waitsForReply(sagas, 'ReserveSeats', 'e')
    expect(await sagas.find('d')).toMatchObject({
      state: 'queued',
      waitingFor: { kind: 'locks', locks: [{ entity: 'trip', holder: ids[0] }] },
    })
    await first.stop()

    const second = world.service()
    const resumed = visit(second)
    await Promise.all([second.start(), supplier(world).start()])
    await ending(resumed, 'c')
    expect(await visits(world)).toEqual(keys.flatMap((key) => [`enter ${key}`, `leave ${key}`]))
    await expectNoLocks(world)
  })

  test('a rejected start throws a typed error and leaves nothing, even if its transaction commits', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const sagas = visit(trips, 'visit', { whenLocked: 'reject' })
    const { id } = await begin(trips, sagas, 'first', { entities: ['b'] })
    const error = await trips.transaction((tx) =>
      sagas.start(tx, 'second', { entities: ['a', 'b', 'c'] }).catch((e) => e),
    )
    expect(error).toBeInstanceOf(SagaLockedError)
    expect(error).toMatchObject({ code: 'SAGA_LOCKED', entity: 'b', holder: id })
    expect(await sagas.find('second')).toBeUndefined()
    expect(await begin(trips, sagas, 'first', { entities: ['b'] })).toEqual({ id, isNew: false })
    expect(await begin(trips, sagas, 'second', { entities: ['a', 'c'] })).toMatchObject({ isNew: true })
  })

  test('a lock is released on every ending', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const sagas = visit(trips)
    const inputs = {
      timedOut: {},
      cancelled: {},
      leftQueue: {},
      refused: { throws: 'refusal' },
      failed: { throws: 'error' },
      completed: {},
    }
    await trips.start()
    for (const [key, input] of Object.entries(inputs))
      await begin(trips, sagas, key, { ...input, entities: ['a', 'b'] })
    await trips.transaction((tx) => sagas.cancel(tx, 'leftQueue'))
    await ending(sagas, 'leftQueue')
    await waitsForReply(sagas, 'ReserveSeats', 'timedOut')
    world.advance(6 * MINUTE)
    await waitsForReply(sagas, 'ReserveSeats', 'cancelled')
    await trips.transaction((tx) => sagas.cancel(tx, 'cancelled'))
    await ending(sagas, 'cancelled')
    await supplier(world).start()
    const outcomes = await Promise.all(Object.keys(inputs).map((key) => ending(sagas, key)))
    expect(outcomes.map(({ failure }) => failure?.reason)).toEqual([
      'timed-out',
      'cancelled',
      'cancelled',
      'refused',
      'failed',
      undefined,
    ])
    expect(await visits(world)).not.toContain('enter leftQueue')
    await expectNoLocks(world)
  })

  test('sagas that lock several entities in any order, on two instances, never overlap and never deadlock', async () => {
    const world = await sagaWorld(kind)
    const names = ['a', 'b', 'c', 'd', 'e']
    await world.table(
      'rooms',
      'guest TEXT',
      names.map((id) => ({ id, guest: null })),
    )
    const rooms = { name: 'rooms', primaryKey: ['id'] }
    const instances = [world.service(), world.service()].map((service) => {
      const move =
        (from, to) =>
        async ({ tx, key, input }) => {
          const where = { id: { in: input }, guest: from && key }
          if ((await service.store.rows(tx).update(rooms, where, { set: { guest: to && key } })) < input.length)
            throw new Refusal('Occupied')
        }
      const stay = defineSaga('stay')
        .lock((ids) => ids)
        .step('in', { run: move(null, true) })
        .step('out', { run: move(true, null) })
      return [service, service.saga(stay)]
    })
    await Promise.all(instances.map(([service]) => service.start()))
    const client = async (_, c) => {
      const [service, stay] = instances[c % 2]
      const states = []
      for (let n = c; n < c + 8; n++) {
        await begin(service, stay, `${c}-${n}`, [names[n % 5], names[(n + 1 + (c % 4)) % 5]])
        states.push((await ending(stay, `${c}-${n}`)).state)
      }
      return states
    }
    expect((await Promise.all(Array.from({ length: 8 }, client))).flat()).toEqual(Array(64).fill('completed'))
    await expectNoLocks(world)
  })

  test.skipIf(kind === 'sqlite')('a saga that queues while the holder is ending is not left waiting', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const sagas = visit(trips)
    await trips.start()
    await begin(trips, sagas, 'holder', { entities: ['trip'] })
    await waitsForReply(sagas, 'ReserveSeats', 'holder')
    await trips.transaction(async (tx) => {
      await sagas.start(tx, 'late', { entities: ['trip'] })
      await supplier(world).start()
      await expect.poll(async () => (await sagas.find('holder')).step).toBeNull()
      // Long enough for a release that did not wait for this transaction to commit without it.
      await sagas.outcome('holder', { timeoutMs: 300 }).catch(() => {})
    })
    await expect.poll(async () => (await sagas.find('late')).state).toBe('completed')
  })
})
