import { defineSaga, Refusal, type SagaDefinition, type TwoVersions } from 'eventseal'
import {
  ChargePayment,
  type Money,
  RefundPayment,
  ReleaseSeats,
  ReserveSeats,
  type tripsProducer,
} from '../../../generated/index.js'

export interface Trip {
  id: string
  userId: string
  flightId: string
  seats: number
  /** In cents. */
  price: number
  status: 'approved' | 'cancelled'
  /** The id of the saga that made this version. */
  madeBy: string
}

export interface TripChange {
  tripId: string
  flightId: string
  seats: number
}

export interface NewTrip extends TripChange {
  userId: string
}

export interface Parts<Tx> {
  readonly trips: TwoVersions<Trip, Tx>
  readonly announce: ReturnType<typeof tripsProducer<Tx>>
  /** The semantic locks that a saga takes for a trip. */
  locksOf(tripId: string): string[]
  /** How long a saga waits for a reply. */
  readonly timeoutMs: number
}

/** Every seat costs the same, in cents. */
export const FARE = 12_000

const euros = (amount: number): Money => ({ amount, currency: 'EUR' })
const seatsOf = ({ tripId, flightId, seats }: TripChange): ReserveSeats => ({ tripId, flightId, seats })
const paymentOf = ({ tripId, userId, seats }: NewTrip): ChargePayment => ({
  tripId,
  userId,
  price: euros(seats * FARE),
})

async function approvedTrip<Tx>({ trips }: Parts<Tx>, tx: Tx, tripId: string): Promise<NewTrip> {
  const trip = await trips.approved(tripId, tx)
  if (trip?.status !== 'approved') throw new Refusal('NoSuchTrip')
  return { tripId, userId: trip.userId, flightId: trip.flightId, seats: trip.seats }
}

export function createTrip<Tx>({ trips, announce, locksOf, timeoutMs }: Parts<Tx>): SagaDefinition<NewTrip, Tx> {
  return defineSaga<NewTrip, Tx>('create-trip')
    .lock(({ tripId }) => locksOf(tripId))
    .step(
      'draft',
      trips.step(async ({ tx, id, input }) => {
        const { tripId, userId, flightId, seats } = input
        await announce.tripRequested(tx, { ...seatsOf(input), ...paymentOf(input) })
        return { key: tripId, change: { userId, flightId, seats, price: seats * FARE, status: 'approved', madeBy: id } }
      }),
    )
    .step('reserve', {
      send: ReserveSeats,
      data: ({ input }) => seatsOf(input),
      timeoutMs,
      compensate: { send: ReleaseSeats, data: ({ input }) => seatsOf(input) },
    })
    .pivot('charge', { send: ChargePayment, data: ({ input }) => paymentOf(input), timeoutMs })
    .onEnd(({ tx, input, outcome }) => {
      if (outcome.state === 'completed') return announce.tripApproved(tx, { ...seatsOf(input), ...paymentOf(input) })
      const { failure } = outcome
      const refused = failure.step === 'charge' ? 'insufficient-funds' : 'no-seats'
      const reason = failure.reason === 'refused' ? refused : 'timed-out'
      return announce.tripRejected(tx, { tripId: input.tripId, userId: input.userId, reason })
    })
}

/** The traveller keeps the old booking until the new one is certain. A change to a busy trip is rejected at once. */
export function changeTrip<Tx>(parts: Parts<Tx>): SagaDefinition<TripChange, Tx> {
  const { trips, announce, locksOf, timeoutMs } = parts
  return defineSaga<TripChange, Tx>('change-trip')
    .lock(({ tripId }) => locksOf(tripId), { whenLocked: 'reject' })
    .step('old', { run: ({ tx, input }) => approvedTrip(parts, tx, input.tripId) })
    .step(
      'draft',
      trips.step(({ id, input: { tripId, flightId, seats } }) => ({
        key: tripId,
        change: { flightId, seats, price: seats * FARE, status: 'approved', madeBy: id },
      })),
    )
    .step('charge', {
      send: ChargePayment,
      data: ({ input, results }) => paymentOf({ ...results.old, ...input }),
      timeoutMs,
      compensate: { send: RefundPayment, data: ({ input, results }) => paymentOf({ ...results.old, ...input }) },
    })
    .pivot('reserve', { send: ReserveSeats, data: ({ input }) => seatsOf(input), timeoutMs })
    .retriable('release', { send: ReleaseSeats, data: ({ results }) => seatsOf(results.old), timeoutMs })
    .retriable('refund', { send: RefundPayment, data: ({ results }) => paymentOf(results.old), timeoutMs })
    .onEnd(async ({ tx, input, outcome }) => {
      if (outcome.state !== 'completed') return
      await announce.tripApproved(tx, { ...seatsOf(input), ...paymentOf({ ...outcome.results.old, ...input }) })
    })
}

/** A cancellation waits its turn, so one that follows close on a booking cancels it once it is made. */
export function cancelTrip<Tx>(parts: Parts<Tx>): SagaDefinition<{ tripId: string }, Tx> {
  const { trips, announce, locksOf, timeoutMs } = parts
  return defineSaga<{ tripId: string }, Tx>('cancel-trip')
    .lock(({ tripId }) => locksOf(tripId))
    .step('old', { run: ({ tx, input }) => approvedTrip(parts, tx, input.tripId) })
    .step(
      'draft',
      trips.step(({ id, input }) => ({ key: input.tripId, change: { status: 'cancelled', madeBy: id } })),
    )
    .retriable('release', { send: ReleaseSeats, data: ({ results }) => seatsOf(results.old), timeoutMs })
    .retriable('refund', { send: RefundPayment, data: ({ results }) => paymentOf(results.old), timeoutMs })
    .onEnd(async ({ tx, outcome }) => {
      if (outcome.state !== 'completed') return
      const { tripId, userId, price } = paymentOf(outcome.results.old)
      await announce.tripCancelled(tx, { tripId, userId, refund: price })
    })
}
