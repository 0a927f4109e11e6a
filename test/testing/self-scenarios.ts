import assert from 'node:assert/strict'
import { counter } from 'eventseal'
import { discrepancies } from '../../examples/trips/books.js'
import { FLIGHTS_SQL, flightService } from '../../examples/trips/services/flights.js'
import { PAYMENTS_SQL, paymentService } from '../../examples/trips/services/payments.js'
import { FARE } from '../../examples/trips/services/trip-sagas.js'
import { TRIPS_SQL, tripService } from '../../examples/trips/services/trips.js'
import { pendingVersions, waiters } from '../../src/stores/saga-tables.js'
import { all, event, one } from './support.js'

// Scenarios whose user code is sound, so that a failure is a fault in eventseal.

const Counted = event('Counted')
const Copied = event('Copied')
const EAGER_CLEAN_UP = { sentMs: 0, inboxMs: 0, everyMs: 50 }

/** Numbered events pass through one consumer to another, while handlers fail and transactions roll back. */
export async function pipeline(kit) {
  const options = {
    batchSize: kit.pick([1, 2, 500]),
    maxAttempts: kit.pick([2, 8]),
    dropStale: kit.pick([false, true]),
  }
  const cleanUp = kit.pick([false, EAGER_CLEAN_UP])
  const sql = 'CREATE TABLE log (id, n)'
  const write = (tx, { id, n }) => tx.prepare('INSERT INTO log VALUES (?, ?)').run(id, n)
  const failuresLeft = new Map()
  const stumble = (name) => {
    const left = failuresLeft.get(name) ?? kit.pick([0, 0, 0, 1, 3])
    failuresLeft.set(name, left - 1)
    if (left > 0) throw new Error('not yet')
  }
  const copier = (name, from, to?) =>
    kit.service({
      name,
      sql,
      cleanUp,
      setUp: (service) =>
        service.consumer('copy', options).on(from, async ({ data }, { tx }) => {
          write(tx, data)
          if (to) await service.publish(tx, to, data)
          stumble(`${name} ${data.id} ${data.n}`)
        }),
    })
  const source = await kit.service({ name: 'source', sql, cleanUp, relay: { batchSize: kit.pick([1, 2000]) } })
  const services = [source, await copier('middle', Counted, Copied), await copier('sink', Copied)]

  const logsOf = (id) =>
    services.map(({ db }) => all(db, `SELECT n FROM log WHERE id = '${id}' ORDER BY rowid`).join(''))
  kit.always('each log is the start of the one before it', () =>
    ['a', 'b'].map(logsOf).every(([first, second, third]) => first.startsWith(second) && second.startsWith(third)),
  )
  await Promise.all(
    [...'aaabbb'].map((id, n) =>
      source.request(`count ${id}${n}`, (_, service) =>
        service
          .transaction(async (tx) => {
            write(tx, { id, n })
            await service.publish(tx, Counted, { id, n })
            if (n === 4) throw new RangeError('changed my mind')
          })
          .catch((error) => assert(error instanceof RangeError)),
      ),
    ),
  )
  for (await kit.settle(); (await kit.parked()).length > 0; await kit.settle()) {
    for (const each of services) await each.request('replay', (_, { parked }) => parked.replay({ all: true }))
  }
  for (const logs of ['a', 'b'].map(logsOf)) assert.equal(new Set(logs).size, 1)
}

/** Create, Change and Cancel race over scarce seats and money, with participants that fail and sagas that are cancelled. */
export async function trips(kit) {
  const opening = {
    flights: [
      { id: 'f1', free: 3 },
      { id: 'f2', free: 2 },
    ],
    accounts: [{ id: 'ann', balance: kit.pick([2, 4, 9]) * FARE }],
  }
  let failuresLeft = kit.pick([0, 0, 2, 12])
  const stumbling = (store, table, column) => {
    const sound = counter(store, { table, key: 'id', column, floor: 0 })
    const after = (result) => {
      if (kit.pick([true, true, false]) && failuresLeft-- > 0) throw new Error('not yet')
      return result
    }
    return {
      tryAdd: (...given) => sound.tryAdd(...given).then(after),
      add: (...given) => sound.add(...given).then(after),
    }
  }
  const timeoutMs = kit.pick([300, 30_000])
  const trips = await kit.service({
    name: 'trips',
    sql: TRIPS_SQL,
    setUp: (service, { store }) => tripService(service, store, { timeoutMs }),
  })
  const flights = await kit.service({
    name: 'flights',
    sql: `${FLIGHTS_SQL}; INSERT INTO flights VALUES ('f1', 3), ('f2', 2)`,
    setUp: (service, { store }) => flightService(service, store, stumbling(store, 'flights', 'free')),
  })
  const payments = await kit.service({
    name: 'payments',
    sql: PAYMENTS_SQL,
    setUp: (service, { store }) => paymentService(service, store, stumbling(store, 'accounts', 'balance')),
  })
  payments.db.prepare('INSERT INTO accounts VALUES (:id, :balance)').run(opening.accounts[0])

  const start = (saga, key, input) =>
    trips.request(
      `${saga} ${key}`,
      (app, service) =>
        service
          .transaction((tx) => app[saga].start(tx, key, input))
          .catch((error) => assert.equal(error.code, 'SAGA_LOCKED')),
      { retry: true },
    )
  const wanted = (tripId) => ({ tripId, flightId: kit.pick(['f1', 'f2']), seats: kit.pick([1, 2]) })
  const travel = async (tripId) => {
    await start('create', tripId, { ...wanted(tripId), userId: 'ann' })
    if (kit.pick([true, false])) {
      await trips.request(`wait for ${tripId}`, ({ create }) => create.outcome(tripId, { timeoutMs: 1e10 }))
    }
    const further = {
      change: (key) => start('change', key, wanted(tripId)),
      cancel: (key) => start('cancel', key, { tripId }),
      abort: () =>
        trips.request(`abort ${tripId}`, ({ create }, service) =>
          service.transaction((tx) => create.cancel(tx, tripId)),
        ),
    }
    await Promise.all([1, 2].map((n) => kit.pick(Object.values(further))(`${tripId}-${n}`)))
  }

  kit.atEnd('seats and money add up', () => {
    const rows = ({ db }, table) => db.prepare(`SELECT * FROM ${table}`).all()
    const books = {
      trips: rows(trips, 'trips'),
      flights: rows(flights, 'flights'),
      accounts: rows(payments, 'accounts'),
    }
    assert.deepEqual(discrepancies(opening, books), [])
  })
  kit.atEnd('no pending version or waiter is left', () =>
    [pendingVersions, waiters].every(({ name }) => one(trips.db, `SELECT count(*) FROM ${name}`) === 0),
  )
  await Promise.all(['t1', 't2'].map(travel))
}
