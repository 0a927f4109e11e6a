import { join } from 'node:path'
import type { Database } from 'better-sqlite3'
import { type Broker, createService, type Service } from 'eventseal'
import { localBroker, sqliteStore } from 'eventseal/sqlite'

export function brokerIn(folder: string): Broker {
  return localBroker(join(folder, 'broker.db'))
}

/** A service with a database of its own. The short lease spares the story a wait for the relay that dies. */
export function serviceIn(folder: string, name: string, broker: Broker = brokerIn(folder)): Service<Database> {
  return createService({ name, store: sqliteStore(join(folder, `${name}.db`)), broker, relay: { leaseMs: 500 } })
}
