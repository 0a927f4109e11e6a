import type { Database } from 'better-sqlite3'
import { counter, defineSaga, type Saga, type SagaClient, twoVersions, versioned } from 'eventseal'
import { ReleaseSeats, ReserveSeats } from '../../generated/index.js'
import { FLIGHTS_SQL, flightService } from '../trips/services/flights.js'
import { type Actor, type Anomaly, ids, type Stage } from './stage.js'

/** Every saga here is started with the id of the record that it is about. */
type Sagas = SagaClient<string, Database>

const TRIPS = ids('t', 10)

function saga(name: string): Saga<string, Database> {
  return defineSaga<string, Database>(name)
}

const seat = ({ key }: { key: string }): ReserveSeats => ({ tripId: key, flightId: 'f-1', seats: 1 })
const reserve = { send: ReserveSeats, data: seat, compensate: { send: ReleaseSeats, data: seat } }

function table(name: string, columns: string, keys: readonly string[], values: string): string {
  return `CREATE TABLE ${name} (id TEXT PRIMARY KEY, ${columns});
    INSERT INTO ${name} VALUES ${keys.map((key) => `('${key}', ${values})`)};`
}

/** Starts a saga for each trip, and lets each go as far as it can. */
async function startAll({ service }: Actor, sagas: Sagas, record?: string): Promise<void> {
  await service.start()
  for (const trip of TRIPS) await service.transaction((tx) => sagas.start(tx, trip, record ?? trip))
  await service.drain()
}

/** The Flight service has been down until now, so every saga is half done. */
async function finishAll(stage: Stage, freeSeats: number, ...all: Sagas[]): Promise<void> {
  const { service, store } = stage.actor('flights', `${FLIGHTS_SQL}; INSERT INTO flights VALUES ('f-1', ${freeSeats})`)
  flightService(service, store)
  await service.start()
  for (const sagas of all) for (const trip of TRIPS) await sagas.outcome(trip)
}

/** Cancel Trip runs while Create Trip waits for its seats, and Create Trip then approves the trip. */
export const cancelOverwritesCreate: Anomaly = {
  name: 'cancel-overwrites-create',
  damage: 'cancelled trips that are approved',
  cure: 'semantic lock',
  async run(stage, isCured) {
    const trips = stage.actor('trips', table('trips', 'status TEXT, cancelled INTEGER', TRIPS, "'pending', 0"))
    const onTrip = (name: string): Saga<string, Database> =>
      isCured ? saga(name).lock((id) => `trip:${id}`) : saga(name)
    const create = trips.service.saga(
      onTrip('create')
        .step('reserve', reserve)
        .pivot('approve', {
          run: ({ tx, input }) => tx.prepare("UPDATE trips SET status = 'approved' WHERE id = ?").run(input),
        }),
    )
    const cancel = trips.service.saga(
      onTrip('cancel').pivot('cancel', {
        run: ({ tx, input }) =>
          tx.prepare("UPDATE trips SET status = 'cancelled', cancelled = 1 WHERE id = ?").run(input),
      }),
    )
    await startAll(trips, create)
    await startAll(trips, cancel)
    await finishAll(stage, 10, create, cancel)
    return trips.count("SELECT count(*) FROM trips WHERE cancelled AND status = 'approved'")
  },
}

/** Tickets are printed while ten trips each ask for a second seat. Four seats are left, so six are refused. */
export const dirtyRead: Anomaly = {
  name: 'dirty-read',
  damage: 'tickets for seats that were never granted',
  cure: 'two-version records',
  async run(stage, isCured) {
    const trips = stage.actor('trips', table('trips', 'seats INTEGER', TRIPS, '1'))
    const versions = twoVersions(trips.store, { table: 'trips', key: 'id' })
    const setSeats = (seats: number) => (step: { tx: Database; input: string }) =>
      step.tx.prepare('UPDATE trips SET seats = ? WHERE id = ?').run(seats, step.input)
    const drafted = isCured
      ? saga('change').step(
          'draft',
          versions.step(({ input }) => ({ key: input, change: { seats: 2 } })),
        )
      : saga('change').step('draft', { run: setSeats(2), compensate: setSeats(1) })
    const change = trips.service.saga((drafted as Saga<string, Database>).step('reserve', reserve))
    await startAll(trips, change)
    await trips.service.transaction((tx) => tx.exec('CREATE TABLE tickets AS SELECT * FROM trips'))
    await finishAll(stage, 4, change)
    return trips.count('SELECT count(*) FROM tickets JOIN trips USING (id) WHERE tickets.seats > trips.seats')
  },
}

/** Ten sagas read one balance, wait for their seats, and each write what they read less one fare. */
export const lostUpdate: Anomaly = {
  name: 'lost-update',
  damage: 'fares that were never taken from the balance',
  cure: 'commutative update',
  async run(stage, isCured) {
    const trips = stage.actor('trips', table('accounts', 'balance INTEGER', ['ada'], '5000'))
    const balances = counter(trips.store, { table: 'accounts', key: 'id', column: 'balance', floor: 0 })
    const commutative = saga('pay')
      .step(
        'debit',
        balances.step(({ input }) => ({ key: input, amount: -100 })),
      )
      .step('reserve', reserve)
    const readThenWrite = saga('pay')
      .step('read', {
        run: ({ tx, input }) => Number(tx.prepare('SELECT balance FROM accounts WHERE id = ?').pluck().get(input)),
      })
      .step('reserve', reserve)
      .pivot('write', {
        run: ({ tx, input, results }) =>
          tx.prepare('UPDATE accounts SET balance = ? WHERE id = ?').run(results.read - 100, input),
      })
    const pay = isCured ? trips.service.saga(commutative) : trips.service.saga(readThenWrite)
    await startAll(trips, pay, 'ada')
    await finishAll(stage, 10, pay)
    const paidFor = (await trips.service.sagas.list({ state: 'completed' })).length
    return paidFor - trips.count('SELECT (5000 - balance) / 100 FROM accounts')
  },
}

/** While sagas wait to add a seat to an itinerary that they have read, an agent adds a hotel to three of them. */
export const staleOverwrite: Anomaly = {
  name: 'stale-overwrite',
  damage: "agents' edits that were overwritten",
  cure: 'reread value',
  async run(stage, isCured) {
    const trips = stage.actor('trips', table('trips', 'itinerary TEXT, version INTEGER', TRIPS, "'taxi', 0"))
    const records = versioned<{ itinerary: string }>(trips.store, { table: 'trips', key: 'id', version: 'version' })
    const extend = trips.service.saga(
      saga('extend')
        .step('read', { run: ({ tx, input }) => records.read(tx, input) })
        .step('reserve', reserve)
        .pivot('write', {
          async run({ tx, input, results: { read } }) {
            const itinerary = `${read.record.itinerary}, flight`
            if (isCured) await records.write(tx, read, { itinerary })
            else tx.prepare('UPDATE trips SET itinerary = ?, version = version + 1 WHERE id = ?').run(itinerary, input)
          },
        }),
    )
    await startAll(trips, extend)
    const { changes: edits } = await trips.service.transaction((tx) =>
      tx.prepare("UPDATE trips SET itinerary = 'taxi, hotel', version = version + 1 WHERE rowid <= 3").run(),
    )
    await finishAll(stage, 10, extend)
    return edits - trips.count("SELECT count(*) FROM trips WHERE itinerary LIKE '%hotel%'")
  },
}
