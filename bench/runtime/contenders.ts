import { installPeer } from '../harness.js'
import type { Connect, Goal } from '../peers/debezium/connect.js'
import type { Defer } from './scope.js'
import type { Site } from './site.js'
import { startWorker, type Worker } from './worker.js'

export const POLLING = 'eventseal, polling'
export const CDC = 'eventseal, CDC'
export const DEBEZIUM = 'Debezium'
export const HAND_WRITTEN = 'hand-written SKIP LOCKED'
export const PEER_POLLING = 'pg-transactional-outbox, polling'
export const PEER_REPLICATION = 'pg-transactional-outbox, replication'

const PEER = 'peers/pg-transactional-outbox/contender.js'

const OUTBOXES = {
  [POLLING]: { module: 'runtime/workers/eventseal.js' },
  [CDC]: { module: 'runtime/workers/eventseal.js', cdc: true },
  [DEBEZIUM]: { module: 'peers/debezium/outbox.js' },
  [HAND_WRITTEN]: { module: 'peers/hand-written/relay.js' },
  [PEER_POLLING]: { module: PEER, listener: 'polling' },
  [PEER_REPLICATION]: { module: PEER, listener: 'replication' },
}

export type Outbox = keyof typeof OUTBOXES

export const outboxes = Object.keys(OUTBOXES) as Outbox[]

export function isOurs(name: string): boolean {
  return name.startsWith('eventseal')
}

/** Starts a contender's process, which creates its tables. */
export function startOutbox(defer: Defer, name: Outbox, site: Site, settings: object = {}): Promise<Worker> {
  const { module, ...own } = OUTBOXES[name]
  if (module === PEER) installPeer('pg-transactional-outbox')
  return startWorker(defer, module, { ...site.place, ...own, ...settings })
}

/** Starts the relay, which is in the contender's own process for all but Debezium, and gives the pid that it has. */
export async function startRelay(
  defer: Defer,
  { name, worker, site, connect }: { name: Outbox; worker: Worker; site: Site; connect: Connect | undefined },
  goal: Goal,
): Promise<number | undefined> {
  if (name !== DEBEZIUM || !connect) return worker.call('relay').then(() => worker.pid)
  defer(await connect.relay(site.place.database, site.place.topic, goal))
  return connect.pid
}
