import { expect, test } from 'vitest'
import { ChargePayment } from '../../generated/index.js'
import { defineSaga, Refusal } from '../../src/index.js'
import { onEachStore } from '../support/runtime.js'
import {
  begin,
  booking,
  charge,
  ending,
  gate,
  history,
  local,
  MINUTE,
  reserve,
  sagaWorld,
  supplier,
  waitsForReply,
} from './support.js'

const fail = () => {
  throw new Error('card 4111 is broken')
}

/** Cuts a back-off short. Retrying while a reply is awaited would repeat the command, faster than it can be answered. */
async function retried(service, id) {
  if ((await service.sagas.show(id)).waitingFor?.kind === 'retry') await service.sagas.retry(id)
  return service.sagas.show(id)
}

onEachStore('compensation', (kind) => {
  test('a refusal undoes the earlier steps in reverse, once each, across restarts', async () => {
    const world = await sagaWorld(kind)
    const instance = () => {
      const trips = world.service()
      const definition = defineSaga('book')
        .step('first', local(trips, 'first'))
        .step('look', { run: ({ tx }) => trips.write(tx, 'look') })
        .step('reserve', reserve)
        .step('last', local(trips, 'last'))
        .pivot('charge', charge)
      return [trips, trips.saga(definition)]
    }
    const desk = supplier(world, { charge: () => 'refuse' })
    let [trips, book] = instance()
    await Promise.all([begin(trips, book), desk.start()])
    while (!(await book.find('t-1')).endedAt) {
      const before = await history(book)
      await trips.start()
      await expect.poll(() => history(book), { interval: 1 }).not.toEqual(before)
      await trips.stop()
      ;[trips, book] = instance()
    }
    expect(await ending(book)).toEqual({
      state: 'compensated',
      failure: { reason: 'refused', step: 'charge', refusal: 'ChargeDeclined', data: { tripId: 't-1' } },
    })
    expect(await world.effects()).toEqual(['first', 'look', 'reserve', 'last', 'undo last', 'release', 'undo first'])
  })

  test("a local refusal leaves none of its step's writes, and costs the sagas in its batch nothing", async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const attempts = new Set()
    const odd = trips.saga(
      defineSaga('odd').step('check', {
        async run({ tx, input, attempt }) {
          attempts.add(attempt)
          await trips.write(tx, `kept ${input}`)
          if (input % 2 === 0) throw new Refusal('Even', { at: new Date(0) })
        },
        compensate: fail,
      }),
    )
    const inputs = [0, 1, 2, 3, 4, 5, 6, 7]
    for (const n of inputs) await begin(trips, odd, `k${n}`, n)
    await trips.start()
    const outcomes = await Promise.all(inputs.map((n) => ending(odd, `k${n}`)))
    expect(outcomes[2].failure).toEqual({
      reason: 'refused',
      step: 'check',
      refusal: 'Even',
      data: { at: '1970-01-01T00:00:00.000Z' },
    })
    expect((await world.effects()).sort()).toEqual(['kept 1', 'kept 3', 'kept 5', 'kept 7'])
    expect([...attempts]).toEqual([1])
  })

  test('a step that keeps throwing is tried under one idempotency key, and then the saga is compensated', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const keys = []
    const saga = trips.saga(
      defineSaga('flaky')
        .step('first', local(trips, 'first'))
        .step('second', {
          maxAttempts: 2,
          run: ({ idempotencyKey }) => keys.push(idempotencyKey) && fail(),
          compensate: fail,
        }),
    )
    await trips.start()
    await begin(trips, saga)
    expect((await ending(saga)).failure).toEqual({ reason: 'failed', step: 'second' })
    expect(keys).toEqual([keys[0], keys[0]])
    expect(await world.effects()).toEqual(['first', 'undo first'])
    expect((await saga.find('t-1')).error).toContain('is broken')
    expect(JSON.stringify(world.logs)).not.toMatch(/4111|t-1/)
  })

  test('a compensation that keeps failing is flagged and retried for as long as it takes, while others go on', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    let isBroken = true
    const saga = trips.saga(
      defineSaga('stuck')
        .step('first', {
          run() {},
          maxAttempts: 1,
          compensate: ({ tx }) => (isBroken ? fail() : trips.write(tx, 'undone')),
        })
        .pivot('decide', { run: ({ input }) => input.ok ?? Promise.reject(new Refusal('No')) }),
    )
    await trips.start()
    const { id } = await begin(trips, saga)
    await expect.poll(async () => (await retried(trips, id)).attempts).toBeGreaterThan(10)
    expect(await trips.sagas.list({ state: 'needs-attention' })).toMatchObject([
      { id, state: 'compensating', step: 'first' },
    ])
    expect((await trips.status()).sagas).toMatchObject({ compensating: 1, needsAttention: 1 })
    expect(world.logs.filter(({ level }) => level === 'error')).toMatchObject([{ id, work: 'undo first' }])
    await begin(trips, saga, 't-2', { ok: true })
    expect((await ending(saga, 't-2')).state).toBe('completed')

    isBroken = false
    world.advance(2 * MINUTE)
    expect((await ending(saga)).state).toBe('compensated')
    expect(await world.effects()).toEqual(['undone'])
    expect((await trips.status()).sagas.needsAttention).toBe(0)
  })

  test("a participant's failing compensation is never parked", async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const book = booking(trips)
    const release = (_, { attempt }) => attempt < 4 && fail()
    const desk = supplier(world, { charge: () => 'refuse', release }, { maxAttempts: 1, retryDelayMs: 1 })
    await Promise.all([trips.start(), desk.start()])
    await begin(trips, book)
    await expect.poll(async () => (await book.find('t-1')).state).toBe('compensated')
    expect(await world.effects()).toEqual(['draft', 'reserve', 'release', 'undo draft'])
  })

  test('from the pivot on, nothing is given up: not for an error, and after the pivot not for a refusal', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    let refusals = 0
    const saga = trips.saga(
      defineSaga('final')
        .step('first', local(trips, 'first'))
        .pivot('decide', { run: ({ attempt }) => attempt < 10 && fail() })
        .retriable('charge', charge),
    )
    await Promise.all([trips.start(), supplier(world, { charge: () => ++refusals < 3 && 'refuse' }).start()])
    const { id } = await begin(trips, saga)
    await expect.poll(async () => (await saga.find('t-1')).needsAttention).toBe(true)
    await expect.poll(async () => (await retried(trips, id)).state).toBe('completed')
    expect(await world.effects()).toEqual(['first', 'charge'])
    expect(await history(saga)).toContain('charge refused')
  })

  test('a local step that runs past its timeout is compensated as unconfirmed', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const saga = trips.saga(
      defineSaga('slow').step('call', {
        timeoutMs: 20,
        async run({ tx, signal }) {
          await trips.write(tx, 'rolled back')
          await world.environment.sleep(MINUTE, signal)
          signal.throwIfAborted()
        },
        compensate: ({ tx, confirmed, result }) => trips.write(tx, `undo ${confirmed} ${result}`),
      }),
    )
    await trips.start()
    await begin(trips, saga)
    expect((await ending(saga)).failure).toEqual({ reason: 'timed-out', step: 'call' })
    expect(await world.effects()).toEqual(['undo false undefined'])
  })

  test('a command that breaks its contract is never sent, and its saga is compensated', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const bad = { ...reserve, maxAttempts: 1, data: () => ({ seats: 'two' }) }
    const saga = trips.saga(defineSaga('bad').step('first', local(trips, 'first')).step('reserve', bad))
    await trips.start()
    await begin(trips, saga)
    expect((await ending(saga)).failure).toEqual({ reason: 'failed', step: 'reserve' })
    expect(await world.all('eventseal_outbox')).toEqual([])
  })

  test('the ending commits with its hooks, and is tried again if one throws', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const saga = trips.saga(
      defineSaga('hooks')
        .step('first', { run: () => 1, onEnd: ({ tx, ending, result }) => trips.write(tx, `${ending} ${result}`) })
        .onEnd(({ tx, outcome, attempt }) =>
          attempt === 1 ? fail() : trips.write(tx, JSON.stringify(outcome.results)),
        ),
    )
    await trips.start()
    await begin(trips, saga)
    await ending(saga)
    expect(await world.effects()).toEqual(['completed 1', '{"first":1}'])
  })
})

onEachStore('cancelling', (kind) => {
  test('a saga that is cancelled mid-step is compensated with the latest saved data', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const saga = trips.saga(
      defineSaga('book')
        .step('reserve', { ...reserve, compensate: ({ tx, result }) => trips.write(tx, `undo ${result.bookingId}`) })
        .step('charge', { ...charge, compensate: ({ tx, confirmed }) => trips.write(tx, `undo charge ${confirmed}`) }),
    )
    const desk = supplier(world, { charge: fail }, { maxAttempts: 1 })
    await Promise.all([trips.start(), desk.start()])
    const { id } = await begin(trips, saga)
    await waitsForReply(saga, ChargePayment.name)
    expect(await trips.sagas.cancel(id)).toBe(true)
    expect((await ending(saga)).failure).toEqual({ reason: 'cancelled', step: 'charge' })
    expect(await world.effects()).toEqual(['reserve', 'undo charge false', 'undo b-1'])
  })

  test('it is too late once the pivot is due, even while a local pivot has yet to commit', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const saga = trips.saga(defineSaga('book').step('reserve', reserve).pivot('decide', { run: fail }))
    await Promise.all([trips.start(), supplier(world).start()])
    const { id } = await begin(trips, saga)
    await expect.poll(async () => (await saga.find('t-1')).step).toBe('decide')
    expect(await trips.sagas.cancel(id)).toBe(false)
    expect(await trips.transaction((tx) => saga.cancel(tx, 't-1'))).toBe(false)
  })

  test('a step can cancel a saga that shares its transaction', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const saga = trips.saga(
      defineSaga('rivals')
        .step('oust', { run: ({ tx, input }) => input.rival && saga.cancel(tx, input.rival) })
        .step('reserve', reserve),
    )
    await begin(trips, saga, 't-1', { rival: 't-2' })
    await begin(trips, saga, 't-2')
    await trips.start()
    await expect.poll(async () => (await saga.find('t-2')).failure?.reason).toBe('cancelled')
  })

  test('drain waits for the steps that are due', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    const { open, opened } = gate()
    const saga = trips.saga(defineSaga('held').step('wait', { run: () => opened }))
    const watcher = world.service()
    watcher.saga(defineSaga('held').step('wait', { run() {} }))
    await trips.start()
    await begin(trips, saga)
    await expect(watcher.drain({ timeoutMs: 50 })).rejects.toThrow('a step of held is due')
    open()
    await watcher.drain()
    expect((await saga.find('t-1')).state).toBe('completed')
  })
})
