import { join } from 'node:path'
import Sqlite, { type Database } from 'better-sqlite3'
import { type Broker, createService, type Logger, type Service, type Store } from 'eventseal'
import { redisBroker } from 'eventseal/redis'
import { localBroker, sqliteStore } from 'eventseal/sqlite'

export interface Place {
  /** An empty folder for one run's databases. */
  readonly folder: string
  /** Redis as the broker, with a prefix for this run's keys. */
  readonly redis?: { readonly url: string; readonly prefix: string }
}

export interface Actor {
  readonly db: Database
  readonly store: Store<Database>
  readonly service: Service<Database>
  /** The one number that a query gives. */
  count(sql: string): number
}

export interface Anomaly {
  readonly name: string
  /** What the damage is a count of. */
  readonly damage: string
  readonly cure: string
  readonly usesRedis?: boolean
  /** Runs the scene, and gives the damage as counted from the databases. */
  run(stage: Stage, isCured: boolean): Promise<number>
}

/** The scenes provoke failures on purpose. */
const quiet: Logger = { info() {}, warn() {}, error() {} }

/** The services of one run, each with its own SQLite database. */
export class Stage {
  readonly place: Place
  readonly #actors: Actor[] = []

  constructor(place: Place) {
    this.place = place
  }

  broker(): Broker {
    const { folder, redis } = this.place
    return redis ? redisBroker(redis.url, { prefix: redis.prefix }) : localBroker(join(folder, 'broker.db'))
  }

  actor(name: string, sql: string, broker = this.broker()): Actor {
    const db = new Sqlite(join(this.place.folder, `${name}.db`)).exec(sql)
    const store = sqliteStore(db)
    const service = createService({ name, store, broker, logger: quiet, relay: { leaseMs: 500 } })
    const actor = { db, store, service, count: (query: string) => Number(db.prepare(query).pluck().get()) }
    this.#actors.push(actor)
    return actor
  }

  async close(): Promise<void> {
    for (const { db, service } of this.#actors) await service.stop().finally(() => db.close())
  }
}

export function ids(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}-${index + 1}`)
}
