import { type SagaClient, type Service, type Store, twoVersions } from 'eventseal'
import { tripsProducer } from '../../../generated/index.js'
import {
  cancelTrip,
  changeTrip,
  createTrip,
  type NewTrip,
  type Parts,
  type Trip,
  type TripChange,
} from './trip-sagas.js'

export const TRIPS_SQL = `CREATE TABLE IF NOT EXISTS trips (
  id TEXT PRIMARY KEY, "userId" TEXT NOT NULL, "flightId" TEXT NOT NULL, seats INTEGER NOT NULL,
  price INTEGER NOT NULL, status TEXT NOT NULL, "madeBy" TEXT NOT NULL
)`

export interface TripService<Tx> {
  /** Keyed by the trip's id. */
  readonly create: SagaClient<NewTrip, Tx>
  /** This and the next are keyed by an id that the caller gives each request. */
  readonly change: SagaClient<TripChange, Tx>
  readonly cancel: SagaClient<{ tripId: string }, Tx>
  /** The approved version. */
  read(tripId: string): Promise<Trip | undefined>
}

/** Owns the trips, and orchestrates the three sagas. `overrides` replaces any of its parts. */
export function tripService<Tx>(
  service: Service<Tx>,
  store: Store<Tx>,
  overrides: Partial<Parts<Tx>> = {},
): TripService<Tx> {
  const parts: Parts<Tx> = {
    trips: twoVersions<Trip, Tx>(store, { table: 'trips', key: 'id' }),
    announce: tripsProducer(service),
    locksOf: (tripId) => [`trip:${tripId}`],
    timeoutMs: 30_000,
    ...overrides,
  }
  return {
    create: service.saga(createTrip(parts)),
    change: service.saga(changeTrip(parts)),
    cancel: service.saga(cancelTrip(parts)),
    read: (tripId) => parts.trips.approved(tripId),
  }
}
