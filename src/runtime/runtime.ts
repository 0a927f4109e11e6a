import type { Broker } from '../brokers/broker.js'
import type { Store } from '../stores/store.js'
import type { Environment } from '../support/environment.js'
import type { Logger } from './logger.js'
import type { Monitor } from './monitor.js'
import type { Metrics } from './telemetry.js'

/** What the parts of one service share. */
export interface Runtime<Tx> {
  /** The service's name, which is the source of its events. */
  readonly name: string
  readonly store: Store<Tx>
  readonly broker: Broker
  readonly environment: Environment
  readonly logger: Logger
  readonly monitor: Monitor
  readonly metrics: Metrics
  /**
   * One transaction for background work. It waits for a share of the store's connections, runs once, and wakes the
   * relay if it published.
   */
  transaction<Result>(work: (tx: Tx) => Promise<Result>): Promise<Result>
}

/** Background work that has been started. */
export interface Running {
  /** Finishes the work in hand. */
  stop(): Promise<void>
}
