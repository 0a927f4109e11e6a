import { type Database, openDatabase } from './connect.js'
import { FLIGHTS_SQL } from './services/flights.js'
import { PAYMENTS_SQL } from './services/payments.js'
import type { Trip } from './services/trip-sagas.js'
import { TRIPS_SQL } from './services/trips.js'
import type { ServiceName, Settings } from './settings.js'

export interface Flight {
  id: string
  free: number
}

export interface Account {
  id: string
  balance: number
}

export interface Stock {
  readonly flights: readonly Flight[]
  readonly accounts: readonly Account[]
}

export interface Books extends Stock {
  readonly trips: readonly Trip[]
}

async function using<Result>(
  settings: Settings,
  name: ServiceName,
  work: (database: Database) => Promise<Result>,
): Promise<Result> {
  const database = await openDatabase(settings.stores[name])
  try {
    return await work(database)
  } finally {
    await database.close()
  }
}

/** Makes each service's table, and adds the flights and accounts that are missing. */
export async function openBooks(settings: Settings, { flights, accounts }: Stock): Promise<void> {
  const fill = (name: ServiceName, table: string, sql: string, rows: readonly { id: string }[]): Promise<void> =>
    using(settings, name, async ({ create, store }) => {
      await store.migrate()
      await create(table, sql)
      await store.rows().insert({ name: table, primaryKey: ['id'] }, rows)
    })
  await fill('trips', 'trips', TRIPS_SQL, [])
  await fill('flights', 'flights', FLIGHTS_SQL, flights)
  await fill('payments', 'accounts', PAYMENTS_SQL, accounts)
}

export async function readBooks(settings: Settings): Promise<Books> {
  return {
    trips: await using(settings, 'trips', ({ all }) => all<Trip>('trips')),
    flights: await using(settings, 'flights', ({ all }) => all<Flight>('flights')),
    accounts: await using(settings, 'payments', ({ all }) => all<Account>('accounts')),
  }
}

/** Once every saga has ended, each seat and cent of the opening stock is either still there or in an approved trip. */
export function discrepancies(opening: Stock, { trips, flights, accounts }: Books): string[] {
  const approved = trips.filter(({ status }) => status === 'approved')
  const check = (id: string, before: number, left: number | undefined, used: number[]): string[] => {
    const expected = used.reduce((rest, each) => rest - each, before)
    return left === expected && expected >= 0
      ? []
      : [`${id} has ${left} left, and by the trips it should be ${expected}`]
  }
  return [
    ...opening.flights.flatMap(({ id, free }) => {
      const seats = approved.filter(({ flightId }) => flightId === id).map(({ seats }) => seats)
      return check(id, free, flights.find((flight) => flight.id === id)?.free, seats)
    }),
    ...opening.accounts.flatMap(({ id, balance }) => {
      const prices = approved.filter(({ userId }) => userId === id).map(({ price }) => price)
      return check(id, balance, accounts.find((account) => account.id === id)?.balance, prices)
    }),
  ]
}
