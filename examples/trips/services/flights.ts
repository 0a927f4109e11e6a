import { type Counter, counter, type Service, type Store } from 'eventseal'
import {
  ReleaseSeats,
  ReserveSeats,
  SeatsReleased,
  SeatsReserved,
  SeatsUnavailable,
  tripsProducer,
} from '../../../generated/index.js'

export const FLIGHTS_SQL = 'CREATE TABLE IF NOT EXISTS flights (id TEXT PRIMARY KEY, free INTEGER NOT NULL)'

/** Owns the seats. */
export function flightService<Tx>(
  service: Service<Tx>,
  store: Store<Tx>,
  free: Counter<Tx> = counter(store, { table: 'flights', key: 'id', column: 'free', floor: 0 }),
): void {
  const announce = tripsProducer(service)
  service
    .participant('seats')
    .on(ReserveSeats, async ({ data }, { tx, reply, refuse }) => {
      const { tripId, flightId, seats } = data
      if (!(await free.tryAdd(tx, flightId, -seats))) return refuse(SeatsUnavailable, { tripId })
      await announce.flightBooked(tx, { tripId, flightId, seats, bookingId: tripId })
      return reply(SeatsReserved, { tripId, bookingId: tripId })
    })
    .on(ReleaseSeats, async ({ data }, { tx, reply }) => {
      const { tripId, flightId, seats } = data
      await free.add(tx, flightId, seats)
      await announce.flightCancelled(tx, { tripId, flightId, seats, bookingId: tripId })
      return reply(SeatsReleased, { tripId })
    })
}
