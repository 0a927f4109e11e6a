import type { Database } from 'better-sqlite3'
import { counter, defineSaga, type SagaClient, twoVersions } from 'eventseal'
import type { Kit, TestService } from 'eventseal/testing'
import { TripRequested } from '../../generated/index.js'
import { FLIGHTS_SQL, flightService } from '../trips/services/flights.js'
import { PAYMENTS_SQL, paymentService } from '../trips/services/payments.js'
import { FARE, type Trip } from '../trips/services/trip-sagas.js'
import { TRIPS_SQL, type TripService, tripService } from '../trips/services/trips.js'
import type { Design } from './design.js'
import { Insurer, Mailer } from './outside.js'

/** Too few seats and too little money for everything that is asked for. */
export const OPENING = { seats: 3, cents: 2 * FARE }

type Running<App> = TestService<App> & { readonly db: Database }

interface TripsApp extends Omit<TripService<Database>, 'read'> {
  readonly insure: SagaClient<null, Database>
  read(tripId: string): Promise<Trip | null | undefined>
}

export interface System {
  readonly trips: Running<TripsApp>
  readonly flights: Running<void>
  readonly payments: Running<{ topUp(userId: string, cents: number): Promise<void> }>
  readonly mailer: Mailer
  readonly insurer: Insurer
}

/** The three services of the trips example, with top-ups, insurance, a mail and a view added. */
export async function startSystem(kit: Kit, design: Design): Promise<System> {
  const mailer = new Mailer(kit)
  const insurer = new Insurer(kit)
  const insureTrip = defineSaga<null, Database>('insure-trip').step('premium', {
    timeoutMs: 5000,
    run: ({ key, signal }) => insurer.charge(key, signal),
    compensate: ({ key }) => design.undoPremium(insurer, key),
  })

  const trips = await kit.service({
    name: 'trips',
    sql: `${TRIPS_SQL}; CREATE TABLE latest (user TEXT PRIMARY KEY, trip TEXT, event TEXT)`,
    setUp(service, { store }): TripsApp {
      const versions = twoVersions<Trip, Database>(store, { table: 'trips', key: 'id' })
      service.consumer('notices').on(TripRequested, (event, context) => {
        design.acknowledge(mailer, event, context)
        design.showLatest(context.tx, event)
      })
      return {
        ...tripService(service, store, { trips: versions, locksOf: design.locksOf }),
        insure: service.saga(insureTrip),
        read: (tripId) => design.readTrip(versions, tripId),
      }
    },
  })

  const flights = await kit.service({
    name: 'flights',
    sql: `${FLIGHTS_SQL}; INSERT INTO flights VALUES ('AMS-LIS', ${OPENING.seats})`,
    setUp: (service, { store }) => flightService(service, store),
  })

  const payments = await kit.service({
    name: 'payments',
    sql: `${PAYMENTS_SQL}; INSERT INTO accounts VALUES ('ann', ${OPENING.cents}); CREATE TABLE top_ups (cents INTEGER)`,
    setUp(service, { db, store }) {
      const balances = counter(store, { table: 'accounts', key: 'id', column: 'balance', floor: 0 })
      paymentService(service, store, balances)
      return { topUp: (userId: string, cents: number) => design.topUp({ service, db, balances }, userId, cents) }
    },
  })

  return { trips, flights, payments, mailer, insurer }
}
