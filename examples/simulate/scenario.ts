import type { Database } from 'better-sqlite3'
import type { Scenario, Simulation } from 'eventseal/testing'
import { FARE } from '../trips/services/trip-sagas.js'
import type { Design } from './design.js'
import { OPENING, type System, startSystem } from './system.js'

function query<Value = number>(db: Database, sql: string): () => Value {
  const statement = db.prepare(sql).pluck()
  return () => statement.get() as Value
}

function declareInvariants(kit: Simulation, { trips, flights, payments, mailer, insurer }: System): void {
  const seatsSold = query(trips.db, "SELECT total(seats) FROM trips WHERE status = 'approved'")
  const seatsFree = query(flights.db, 'SELECT free FROM flights')
  const money = query(payments.db, 'SELECT balance - (SELECT total(cents) FROM top_ups) FROM accounts')
  kit.atEnd('seats add up', () => seatsFree() + seatsSold() === OPENING.seats)
  kit.atEnd('money adds up', () => money() + seatsSold() * FARE === OPENING.cents)

  kit.always('a trip gets one mail', () => new Set(mailer.sent).size === mailer.sent.length)
  kit.always('only a charge is refunded', () => [...insurer.refunded].every((trip) => insurer.hasCharged(trip)))

  const shownEvent = query<string | undefined>(trips.db, 'SELECT event FROM latest')
  let shownBefore = ''
  kit.always('the latest trip never goes back to an earlier one', () => {
    const before = shownBefore
    shownBefore = shownEvent() ?? ''
    return shownBefore >= before
  })
}

type Rival = (kit: Simulation, system: System) => Promise<unknown>

function book({ trips }: System, tripId: string, seats: number): Promise<unknown> {
  return trips.request(`book ${tripId}`, ({ create }, service) =>
    service.transaction((tx) => create.start(tx, tripId, { tripId, userId: 'ann', flightId: 'AMS-LIS', seats })),
  )
}

const cancel: Rival = async (kit, { trips }) => {
  const isApproved = query(trips.db, "SELECT 1 FROM trips WHERE id = 't1' AND status = 'approved'")
  kit.always(
    'a trip is not approved once its cancellation has ended',
    () => !isApproved() || trips.app.cancel.find('t1').then((saga) => !saga?.endedAt),
  )
  await trips.request('cancel t1', ({ cancel }, service) =>
    service.transaction((tx) => cancel.start(tx, 't1', { tripId: 't1' })),
  )
}

const bookAnother: Rival = (kit, system) => book(system, 't2', kit.pick([1, 2, 3]))

const lookAndTopUp: Rival = (kit, { trips, payments }) => {
  let sawUnfinished = false
  kit.always("a reader sees no saga's unfinished work", () => !sawUnfinished)
  return Promise.all([
    trips.request('look at t1', async ({ read }, service) => {
      const trip = await read('t1')
      kit.note(trip ? `sees it ${trip.status}` : 'finds nothing')
      if (trip) sawUnfinished = (await service.sagas.show(trip.madeBy)).state !== 'completed'
    }),
    payments.request('top up', ({ topUp }) => topUp('ann', FARE)),
  ])
}

const insure: Rival = (_, { trips }) =>
  trips.request('insure t1', ({ insure }, service) => service.transaction((tx) => insure.start(tx, 't1', null)))

const RIVALS = [cancel, bookAnother, lookAndTopUp, insure] as const

/**
 * Ann books a trip. While that saga runs she cancels it, books another, looks at it and tops up her account, or insures
 * it. Each schedule takes one of the four, since a small race is the quickest to search; or it takes them all.
 */
export function tripsScenario(design: Design, rivals: 'one' | 'all' = 'one'): Scenario {
  return async (kit) => {
    const system = await startSystem(kit, design)
    declareInvariants(kit, system)
    await book(system, 't1', 1)
    await Promise.all((rivals === 'all' ? RIVALS : [kit.pick(RIVALS)]).map((rival) => rival(kit, system)))
  }
}
