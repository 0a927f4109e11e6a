import type { Database } from 'better-sqlite3'
import type { Counter, HandlerContext, ReceivedEvent, Service, TwoVersions } from 'eventseal'
import type { TripRequested } from '../../generated/index.js'
import type { Trip } from '../trips/services/trip-sagas.js'
import type { Insurer, Mailer } from './outside.js'

type Requested = ReceivedEvent<typeof TripRequested>

export interface Wallets {
  readonly service: Service<Database>
  readonly db: Database
  readonly balances: Counter<Database>
}

/** The decisions in the trips system that are easy to get wrong. */
export interface Design {
  locksOf(tripId: string): string[]
  readTrip(trips: TwoVersions<Trip, Database>, tripId: string): Promise<Trip | null | undefined>
  topUp(wallets: Wallets, userId: string, cents: number): Promise<void>
  undoPremium(insurer: Insurer, tripId: string): void
  acknowledge(mailer: Mailer, event: Requested, context: HandlerContext<Database>): void
  showLatest(tx: Database, event: Requested): void
}

function recordTopUp(tx: Database, cents: number): void {
  tx.prepare('INSERT INTO top_ups VALUES (?)').run(cents)
}

const SHOW =
  'INSERT INTO latest VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET trip = excluded.trip, event = excluded.event'

export const sound: Design = {
  locksOf: (tripId) => [`trip:${tripId}`],
  readTrip: (trips, tripId) => trips.approved(tripId),
  topUp: ({ service, balances }, userId, cents) =>
    service.transaction(async (tx) => {
      await balances.add(tx, userId, cents)
      recordTopUp(tx, cents)
    }),
  undoPremium(insurer, tripId) {
    // A step that timed out may or may not have happened.
    if (insurer.hasCharged(tripId)) insurer.refund(tripId)
  },
  acknowledge: (mailer, { data }, { idempotencyKey }) => mailer.send(data.tripId, idempotencyKey),
  // The ids of one service's events sort by time.
  showLatest: (tx, { id, data }) =>
    tx.prepare(`${SHOW} WHERE event < excluded.event`).run(data.userId, data.tripId, id),
}

/** Each changes one decision. All of them pass a test in which nothing races and nothing fails. */
export const plantedFaults: Record<string, Partial<Design>> = {
  'no-semantic-lock': { locksOf: () => [] },

  'read-modify-write-balance': {
    async topUp({ service, db }, userId, cents) {
      const balance = db.prepare('SELECT balance FROM accounts WHERE id = ?').pluck().get(userId) as number
      await service.transaction((tx) => {
        tx.prepare('UPDATE accounts SET balance = ? WHERE id = ?').run(balance + cents, userId)
        recordTopUp(tx, cents)
      })
    },
  },

  'reader-of-pending-versions': {
    readTrip: async (trips, tripId) => (await trips.pending(tripId)) ?? trips.approved(tripId),
  },

  'refund-of-a-charge-never-made': { undoPremium: (insurer, tripId) => insurer.refund(tripId) },

  'side-effect-without-idempotency-key': { acknowledge: (mailer, { data }) => mailer.send(data.tripId) },

  'order-assumed-across-keys': {
    showLatest: (tx, { id, data }) => tx.prepare(SHOW).run(data.userId, data.tripId, id),
  },

  'two-transactions-for-one-change': {
    async topUp({ service, balances }, userId, cents) {
      await service.transaction((tx) => balances.add(tx, userId, cents))
      await service.transaction((tx) => recordTopUp(tx, cents))
    },
  },
}
