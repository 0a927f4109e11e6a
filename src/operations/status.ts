import type { Broker } from '../brokers/broker.js'
import { messageOf } from '../contract/errors.js'
import { resolveTopics } from '../inbox/consumer.js'
import { ALIVE_MS } from '../inbox/registry.js'
import { type SagaCounts, sagaCounts, servicesWithSagas } from '../saga/operations.js'
import { distinct } from '../stores/distinct.js'
import type { Store } from '../stores/store.js'
import { handlers, held, lanes, leases, outbox } from '../stores/tables.js'
import { groupBy } from '../support/group-by.js'
import { serviceOf } from './parked.js'

interface HeldCounts {
  /** Events that will be tried again. */
  readonly retrying: number
  /** Events that wait for an operator. */
  readonly parked: number
  /** Events that wait behind a retrying or parked one of their key. */
  readonly waiting: number
}

export interface OutboxStatus extends HeldCounts {
  /** Committed events that the relay has yet to take. */
  readonly backlog: number
  readonly oldestUnsentAgeMs: number
  /** The write-ahead log that PostgreSQL keeps for the CDC relay's slot, if there is one. */
  readonly retainedWalBytes?: number
}

export interface ConsumerStatus extends HeldCounts {
  /** `service/consumer`. */
  readonly name: string
  /** Messages that it has yet to acknowledge. Null if the broker was not asked, or did not answer. */
  readonly lag: number | null
  /** Why the broker did not answer. */
  readonly lagError?: string
}

export interface ServiceStatus {
  readonly name: string
  readonly outbox: OutboxStatus
  readonly consumers: readonly ConsumerStatus[]
  readonly sagas: SagaCounts
}

async function heldCounts<Tx>(store: Store<Tx>, owner: string): Promise<HeldCounts> {
  const all = await store.rows().count(held, { owner })
  if (all === 0) return { retrying: 0, parked: 0, waiting: 0 }
  const retrying = await store.rows().count(lanes, { owner, due_at: { not: null } })
  const parked = await store.rows().count(lanes, { owner, due_at: null })
  return { retrying, parked, waiting: Math.max(0, all - retrying - parked) }
}

/** The age of a service's oldest unsent event, if it has one. */
export async function oldestUnsentAgeMs<Tx>(
  store: Store<Tx>,
  service: string,
  now: number,
): Promise<number | undefined> {
  const [oldest] = await store.unsent(service, { limit: 1, maxBytes: 1, skip: [] })
  return oldest && Math.max(0, now - oldest.time)
}

async function lagOf(
  broker: Broker | undefined,
  consumer: string,
  templates: string[],
): Promise<Pick<ConsumerStatus, 'lag' | 'lagError'>> {
  try {
    return { lag: broker ? await broker.lag(consumer, await resolveTopics(broker, templates)) : null }
  } catch (error) {
    return { lag: null, lagError: messageOf(error) }
  }
}

/** The services that have left any trace in a store. */
export async function servicesIn<Tx>(store: Store<Tx>): Promise<string[]> {
  const rows = store.rows()
  const names = [
    ...(await distinct(rows, outbox, 'source', { sent_at: null })),
    ...(await distinct(rows, handlers, 'consumer')).map(serviceOf),
    ...(await servicesWithSagas(rows)),
    // A lease is named by its role, a space, and its service.
    ...(await distinct(rows, leases, 'name')).flatMap((name) => name.split(' ').slice(-1)),
  ]
  return [...new Set(names)].sort()
}

/** All that can own a parked event: each service, for its relay, and each consumer. */
export async function ownersIn<Tx>(store: Store<Tx>): Promise<string[]> {
  const names = [
    ...(await servicesIn(store)),
    ...(await distinct(store.rows(), handlers, 'consumer')),
    ...(await distinct(store.rows(), lanes, 'owner')),
  ]
  return [...new Set(names)].sort()
}

/** Reads a service's state from its store and broker, so it works while the service is stuck or down. */
export async function serviceStatus<Tx>(
  store: Store<Tx>,
  broker: Broker | undefined,
  name: string,
  now: number,
): Promise<ServiceStatus> {
  const retainedWalBytes = await store.changes?.retainedBytes(name)
  const outboxStatus: OutboxStatus = {
    backlog: await store.rows().count(outbox, { source: name, sent_at: null }),
    oldestUnsentAgeMs: (await oldestUnsentAgeMs(store, name, now)) ?? 0,
    ...(await heldCounts(store, name)),
    ...(retainedWalBytes === undefined ? {} : { retainedWalBytes }),
  }
  const registered = await store.rows().find(handlers, { where: {}, orderBy: ['consumer'] })
  const own = registered.filter(({ consumer }) => serviceOf(consumer) === name)
  const consumers = await Promise.all(
    [...groupBy(own, ({ consumer }) => consumer)].map(async ([consumer, rows]): Promise<ConsumerStatus> => {
      // Topics that the consumer's latest instances no longer read would show a lag that never falls.
      const latest = Math.max(...rows.map(({ seen_at }) => seen_at))
      const templates = rows.filter(({ seen_at }) => seen_at > latest - ALIVE_MS).map(({ topic }) => topic)
      return { name: consumer, ...(await lagOf(broker, consumer, templates)), ...(await heldCounts(store, consumer)) }
    }),
  )
  return { name, outbox: outboxStatus, consumers, sagas: await sagaCounts(store.rows(), name, now) }
}
