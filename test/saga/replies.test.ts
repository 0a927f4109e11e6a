import { expect, test } from 'vitest'
import { ReleaseSeats, ReserveSeats, SeatsReleased, SeatsReserved } from '../../generated/index.js'
import { defineSaga } from '../../src/index.js'
import { onEachStore } from '../support/runtime.js'
import {
  begin,
  booking,
  charge,
  ending,
  history,
  MINUTE,
  reserve,
  sagaWorld,
  seats,
  sendRaw,
  sent,
  supplier,
  waitsForReply,
} from './support.js'

const TIMEOUT = 5 * MINUTE + 1
const reserved = { tripId: 't-1', bookingId: 'b-1' }
const fail = () => {
  throw new Error('broken')
}

/** A booking that has sent its first command, which nobody has read. */
async function waitingBooking(kind) {
  const world = await sagaWorld(kind)
  const trips = world.service()
  const book = booking(trips)
  await trips.start()
  await begin(trips, book)
  await waitsForReply(book, 'ReserveSeats')
  return { world, trips, book, call: (await sent(world, 'trips'))[0].headers.ce_sagacall }
}

/** A participant whose replies stay in its outbox. */
function mute(world, before) {
  return supplier({ ...world, service: (name) => world.service(name, { relay: false }) }, before)
}

onEachStore('timeouts', (kind) => {
  test('a step that times out after its work was done is compensated, and the late reply changes nothing', async () => {
    const { world, book } = await waitingBooking(kind)
    await mute(world).start()
    await expect.poll(() => world.effects()).toEqual(['draft', 'reserve'])
    world.advance(TIMEOUT)
    await waitsForReply(book, 'ReleaseSeats')
    await world.service('supplier').start()
    expect((await ending(book)).failure).toEqual({ reason: 'timed-out', step: 'reserve' })
    expect(await world.effects()).toEqual(['draft', 'reserve', 'release', 'undo draft'])
    expect(await history(book)).toContain('ignored a late or repeated SeatsReserved')
  })

  test('a step that times out after it was refused has nothing undone', async () => {
    const { world, book } = await waitingBooking(kind)
    await mute(world, { reserve: () => 'refuse' }).start()
    await expect.poll(async () => (await sent(world, 'supplier')).length).toBe(1)
    world.advance(TIMEOUT)
    await waitsForReply(book, 'ReleaseSeats')
    await world.service('supplier').start()
    await ending(book)
    expect(await world.effects()).toEqual(['draft', 'undo draft'])
  })

  test.each([
    ['parked', { maxAttempts: 1 }],
    ['retrying', { retryDelayMs: 600 * MINUTE }],
  ])('a compensation that finds its command %s cancels it, and frees the commands behind it', async (_, options) => {
    const { world, trips, book } = await waitingBooking(kind)
    const desk = supplier(world, { reserve: (tripId) => tripId === 't-1' && fail() }, options)
    await desk.start()
    await expect.poll(() => desk.counts.failed).toBe(1)
    world.advance(4 * MINUTE)
    await begin(trips, book, 't-2')
    await expect.poll(async () => (await desk.status()).consumers[0].waiting).toBe(1)
    world.advance(MINUTE + 1)
    await expect.poll(async () => (await book.find('t-1')).state).toBe('compensated')
    await expect.poll(async () => (await book.find('t-2')).state).toBe('completed')
    expect((await world.effects()).sort()).toEqual(['charge', 'draft', 'draft', 'reserve', 'undo draft'])
    expect(await world.all('eventseal_lanes')).toEqual([])
  })

  test('a command that its compensation overtook never runs, however late it comes', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service('trips', { relay: false })
    const book = booking(trips)
    const desk = supplier({ ...world, service: (name) => world.service(name, { cleanUp: { everyMs: 10 } }) })
    await Promise.all([trips.start(), desk.start()])
    await begin(trips, book)
    await waitsForReply(book, 'ReserveSeats')
    world.advance(TIMEOUT)
    await waitsForReply(book, 'ReleaseSeats')
    const [command, compensation] = await sent(world, 'trips')
    const deliver = ({ topic, type, payload, headers }) => sendRaw(world, topic, type, JSON.parse(payload), headers)
    await deliver(compensation)
    await ending(book)
    world.advance(40 * 24 * 60 * MINUTE)
    await expect.poll(async () => (await world.all('eventseal_saga_calls')).length).toBe(1)
    await deliver(command)
    await expect.poll(() => desk.counts.applied).toBe(2)
    expect(await world.effects()).toEqual(['draft', 'undo draft'])
  })

  test('a pivot that times out is asked again, runs once, and is never assumed', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const pay = trips.saga(defineSaga('pay').pivot('charge', charge))
    await Promise.all([trips.start(), mute(world).start()])
    await begin(trips, pay)
    for (const replies of [1, 2]) {
      await expect.poll(async () => (await sent(world, 'supplier')).length).toBe(replies)
      world.advance(TIMEOUT)
    }
    await expect.poll(async () => (await sent(world, 'supplier')).length).toBe(3)
    expect(await pay.find('t-1')).toMatchObject({ state: 'running', needsAttention: true, attempts: 2 })
    await world.service('supplier').start()
    expect((await ending(pay)).state).toBe('completed')
    expect(await world.effects()).toEqual(['charge'])
  })

  test('a repeat that comes after its answer was cleaned up is not run again', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const pay = trips.saga(defineSaga('pay').pivot('charge', charge))
    const desk = supplier({
      ...world,
      service: (name) => world.service(name, { relay: false, cleanUp: { everyMs: 10 } }),
    })
    await Promise.all([trips.start(), desk.start()])
    await begin(trips, pay)
    await expect.poll(() => world.effects()).toEqual(['charge'])
    await trips.stop()
    world.advance(31 * 24 * 60 * MINUTE)
    await expect.poll(() => world.all('eventseal_saga_calls')).toEqual([])
    await trips.start()
    await expect.poll(async () => (await world.all('eventseal_lanes'))[0]?.error).toContain('cleanUp.answersMs')
    expect(await world.effects()).toEqual(['charge'])
  })

  test('when replies race their timeouts on two instances, exactly one of the two decides each step', async () => {
    const world = await sagaWorld(kind)
    const instances = [world.service(), world.service()]
    const [sagas] = instances.map((each) => each.saga(defineSaga('hold').step('reserve', reserve)))
    const keys = Array.from({ length: 60 }, (_, n) => `t-${n}`)
    await Promise.all([...instances, mute(world)].map((each) => each.start()))
    for (const key of keys) {
      await begin(instances[0], sagas, key)
      await waitsForReply(sagas, 'ReserveSeats', key)
      world.advance(1000)
    }
    await expect.poll(async () => (await sent(world, 'supplier')).length).toBe(keys.length)
    world.advance(4 * MINUTE)
    await world.service('supplier').start()
    for (const _ of keys) {
      world.advance(1000)
      await world.environment.sleep(5)
    }
    const outcomes = await Promise.all(keys.map((key) => ending(sagas, key)))
    for (const [n, { state }] of outcomes.entries()) {
      const deciders = (await history(sagas, keys[n])).filter((each) =>
        /^(got SeatsReserved|reserve timed out)/.test(each),
      )
      expect(deciders).toEqual([state === 'completed' ? 'got SeatsReserved' : 'reserve timed out'])
    }
    const released = (await world.effects()).filter((what) => what === 'release')
    expect(released).toHaveLength(outcomes.filter(({ state }) => state === 'compensated').length)
  })
})

onEachStore('replies', (kind) => {
  test('a repeated reply moves its saga on once', async () => {
    const { world, trips, book, call } = await waitingBooking(kind)
    for (const bookingId of ['first', 'second'])
      await sendRaw(world, 'trip-replies', 'SeatsReserved', { ...reserved, bookingId }, { ce_sagacall: call })
    await waitsForReply(book, 'ChargePayment')
    await sendRaw(world, 'trip-replies', 'SeatsUnavailable', { tripId: 't-1' }, { ce_sagacall: call })
    await trips.drain()
    expect(await book.find('t-1')).toMatchObject({ state: 'running', results: { reserve: { bookingId: 'first' } } })
    expect((await sent(world, 'trips')).map(({ type }) => type)).toEqual(['ReserveSeats', 'ChargePayment'])
    expect(await trips.parked.list()).toEqual([])
  })

  test('an invalid or unexpected reply is parked, leaves its saga as it was, and holds back no other', async () => {
    const { world, trips, book, call } = await waitingBooking(kind)
    const before = await book.find('t-1')
    const [service, id, , time] = call.split('/')
    for (const [type, data, ce_sagacall] of [
      ['SeatsReserved', { tripId: 7 }, call],
      ['ChargeAccepted', { tripId: 't-1', paymentId: 'p-1' }, call],
      ['eventseal.NothingToUndo', { nothingToUndo: true }, call],
      ['SeatsReserved', reserved, `${service}/${id}/2/${time}`],
      ['SeatsReserved', reserved, `${service}/${'0'.repeat(32)}/1/${time}`],
      ['SeatsReserved', reserved, 'nonsense'],
      ['SeatsReserved', reserved],
    ])
      await sendRaw(world, 'trip-replies', type, data, ce_sagacall && { ce_sagacall })
    await trips.drain()
    const codes = (await trips.parked.list()).map(({ code }) => code).sort()
    expect(codes).toEqual(['EVENT_INVALID', ...Array(6).fill('REPLY_UNEXPECTED')])
    expect(await book.find('t-1')).toEqual(before)
    await supplier(world).start()
    expect((await ending(book)).state).toBe('completed')
  })

  test('services that share a reply topic take only their own replies', async () => {
    const world = await sagaWorld(kind)
    const services = [world.service('trips'), world.service('tours')]
    const sagas = services.map(booking)
    await Promise.all([...services, supplier(world)].map((each) => each.start()))
    await sendRaw(world, 'trip-replies', 'SeatsReserved', {}, { ce_sagacall: `others/${'0'.repeat(32)}/1/1` })
    await services[0].transaction((tx) => services[0].publish(tx, ReserveSeats, seats({ key: 'no saga' })))
    await Promise.all(services.map((service, n) => begin(service, sagas[n])))
    for (const [n, service] of services.entries()) {
      expect((await ending(sagas[n])).state).toBe('completed')
      await service.drain()
      expect(await service.parked.list()).toEqual([])
    }
    expect((await world.effects()).filter((what) => what === 'reserve')).toHaveLength(3)
  })
})

onEachStore('a participant', (kind) => {
  test('a refusal leaves none of its writes or events, and the rest of its batch is applied once', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const hold = trips.saga(defineSaga('hold').step('reserve', reserve))
    const keys = ['t-1', 'no-1', 't-2', 'no-2', 'no-3', 't-3']
    await trips.start()
    for (const key of keys) await begin(trips, hold, key)
    await trips.drain()
    const desk = supplier(world, {
      async reserve(tripId, { tx }) {
        if (!tripId.startsWith('no')) return
        await desk.publish(tx, SeatsReserved, reserved)
        return 'refuse'
      },
    })
    await desk.start()
    const outcomes = await Promise.all(keys.map((key) => ending(hold, key)))
    expect(outcomes.map(({ failure }) => failure?.refusal)).toEqual(
      keys.map((key) => (key[0] === 'n' ? 'SeatsUnavailable' : undefined)),
    )
    expect(await world.effects()).toEqual(['reserve', 'reserve', 'reserve'])
    expect(await sent(world, 'supplier')).toHaveLength(keys.length)
    expect(desk.counts.failed).toBe(0)
  })

  test('a repeated command gets the recorded refusal, although it would now succeed', async () => {
    const { world, trips, book } = await waitingBooking(kind)
    let asked = 0
    await mute(world, { reserve: () => asked++ === 0 && 'refuse' }).start()
    await trips.sagas.retry((await book.find('t-1')).id)
    await expect
      .poll(async () => (await sent(world, 'supplier')).map(({ type }) => type))
      .toEqual(['SeatsUnavailable', 'SeatsUnavailable'])
    expect(asked).toBe(1)
  })

  test('with alwaysRun, a compensation can undo what a command that never committed did outside', async () => {
    const { world, book } = await waitingBooking(kind)
    const atAirline = new Set()
    const desk = world.service('supplier')
    desk
      .participant('desk', { maxAttempts: 1 })
      .on(ReserveSeats, (_, { idempotencyKey }) => atAirline.add(idempotencyKey) && fail())
      .on(
        ReleaseSeats,
        (_, { uncommitted, reply }) =>
          atAirline.delete(uncommitted.idempotencyKey) && reply(SeatsReleased, { tripId: 't-1' }),
        { alwaysRun: true },
      )
    await desk.start()
    await expect.poll(() => atAirline.size).toBe(1)
    world.advance(TIMEOUT)
    await ending(book)
    expect(atAirline.size).toBe(0)
  })

  test('a handler that gives no reply of its contract has its writes rolled back', async () => {
    const { world } = await waitingBooking(kind)
    const desk = world.service('supplier')
    desk.participant('desk', { maxAttempts: 1 }).on(ReserveSeats, (_, { tx }) => desk.write(tx, 'reserve'))
    await desk.start()
    await expect.poll(async () => (await desk.parked.list())[0]?.error).toContain('must return reply() or refuse()')
    expect(await world.effects()).toEqual(['draft'])
  })
})
