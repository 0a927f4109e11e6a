import type { Broker } from '../brokers/broker.js'
import type { RelayOptions } from '../outbox/relay.js'
import type { Logger } from '../runtime/logger.js'
import type { Store } from '../stores/store.js'
import type { Environment } from '../support/environment.js'
import { checkName, checkSettings, invalidOption } from '../support/settings.js'
import type { CleanUpOptions } from './clean-up.js'

export interface ServiceOptions<Tx> {
  /** The source of the service's events, and the first part of its consumers' names. Keep it the same across deploys. */
  name: string
  store: Store<Tx>
  broker: Broker
  /** `false` leaves the sending to another process, such as `eventseal relay`. */
  relay?: RelayOptions | false
  /** `false` keeps every row. */
  cleanUp?: CleanUpOptions | false
  /** By default, warnings and errors go to standard error. */
  logger?: Logger
  /** How long a piece of work may take, or an event stay unsent, before `health` goes red. Default one minute. */
  stalledAfterMs?: number
  /** The clock, ids and scheduling. The test kit sets it. */
  environment?: Environment
}

export function checkOptions<Tx>(options: ServiceOptions<Tx>): void {
  const { name, store, broker, relay, cleanUp, logger: _logger, environment: _environment, ...rest } = options
  checkName('service', name)
  if (typeof store?.append !== 'function') throw invalidOption("A service needs a store, such as sqliteStore('app.db')")
  if (typeof broker?.send !== 'function')
    throw invalidOption("A service needs a broker, such as localBroker('broker.db')")
  checkSettings('createService', rest, { stalledAfterMs: 1, relay: undefined, cleanUp: undefined, logger: undefined })
  checkSettings('relay', relay || {}, { cdc: undefined, batchSize: 1, pollMs: 1, leaseMs: 100 })
  checkSettings('cleanUp', cleanUp || {}, { sentMs: 0, inboxMs: 0, sagasMs: 0, answersMs: 60_000, everyMs: 1 })
  if (relay !== false && relay?.cdc && !store.changes)
    throw invalidOption('relay.cdc needs the PostgreSQL or MongoDB store')
}
