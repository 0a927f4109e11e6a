import { join } from 'node:path'

export const SERVICES = ['trips', 'flights', 'payments'] as const
export type ServiceName = (typeof SERVICES)[number]

export interface Settings {
  /** Each service's own database. */
  readonly stores: Readonly<Record<ServiceName, string>>
  readonly broker: string
  /** 0 takes any free port. */
  readonly port: number
  readonly timeoutMs: number
}

/** What the environment leaves out is a SQLite file in `folder`. */
export function settingsFrom(env: NodeJS.ProcessEnv, folder: string): Settings {
  return {
    stores: {
      trips: env.TRIPS_STORE || join(folder, 'trips.db'),
      flights: env.FLIGHTS_STORE || join(folder, 'flights.db'),
      payments: env.PAYMENTS_STORE || join(folder, 'payments.db'),
    },
    broker: env.TRIPS_BROKER || join(folder, 'broker.db'),
    port: Number(env.TRIPS_PORT || 0),
    timeoutMs: Number(env.TRIPS_TIMEOUT_MS || 30_000),
  }
}
