import { setTimeout as sleep } from 'node:timers/promises'
import type { Connect } from '../peers/debezium/connect.js'
import { CDC, DEBEZIUM, type Outbox, PEER_REPLICATION, startOutbox, startRelay } from './contenders.js'
import { type Backlog, fill, readTopic, sent } from './events.js'
import { type Faults, pace, type Run } from './measure.js'
import { scope } from './scope.js'
import { connect, freshSite, type Servers, type Site } from './site.js'
import { KEYS } from './workers/orders.js'

export interface Stage extends Servers {
  readonly connect?: Connect
}

export interface Drain extends Backlog {
  /** A writing transaction stays open from before the backlog until after it. */
  readonly longTransaction?: boolean
  /** The relay is already running when the backlog commits. */
  readonly live?: boolean
}

export const USUAL = { bytes: 500, keys: KEYS, perTransaction: 10 }

/** Waits until a relay that has just started is reading the log, if it is one that does. */
async function settle(name: Outbox, { sql }: Site): Promise<void> {
  const streaming = `SELECT FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid
    WHERE database = current_database() AND state = 'streaming'`
  const readsLog = [CDC, DEBEZIUM, PEER_REPLICATION].includes(name)
  for (let tries = 0; readsLog && !(await sql.query(streaming)).rowCount; tries++) {
    if (tries === 600) throw new Error(`${name} did not begin to read the log`)
    await sleep(50)
  }
  await sleep(300)
}

/** Times one relay as it sends a backlog, and checks what the broker then has. */
export function drain(stage: Stage, name: Outbox, backlog: Drain): Promise<Run> {
  return scope(async (defer) => {
    const site = await freshSite(defer, stage)
    const worker = await startOutbox(defer, name, site)
    const start = (): Promise<number | undefined> =>
      startRelay(defer, { name, worker, site, connect: stage.connect }, 'throughput')
    if (backlog.longTransaction) {
      await (await connect(defer, site.place.database)).query('BEGIN; SELECT pg_current_xact_id()')
    }
    let pid: number | undefined
    if (backlog.live) {
      pid = await start()
      await settle(name, site)
    }
    await fill(site, await worker.call<string>('backlogSql'), backlog)
    if (!backlog.live) {
      await site.sql.query('ANALYZE')
      pid = await start()
    }
    const timed = await pace(backlog.count, () => sent(site), pid, stage)
    const { lost, misordered } = await readTopic(site, backlog)
    return { ...timed, count: backlog.count, lost, misordered }
  })
}

export interface Delays extends Faults {
  readonly delaysMs: number[]
}

/** Times each event from just before its COMMIT until a consumer in another process has it. */
export function delays(stage: Stage, name: Outbox, perSecond: number, warmUp: number, timed: number): Promise<Delays> {
  return scope(async (defer) => {
    const count = warmUp + timed
    const site = await freshSite(defer, stage)
    const worker = await startOutbox(defer, name, site, { goal: 'latency' })
    await startRelay(defer, { name, worker, site, connect: stage.connect }, 'latency')
    await settle(name, site)
    const [{ arrivals, ...faults }, commits] = await Promise.all([
      readTopic(site, { count, keys: KEYS }),
      worker.call<number[]>('writeAtRate', count, perSecond),
    ])
    const delaysMs = commits.flatMap((at, n) => (n >= warmUp && arrivals[n] ? [arrivals[n] - at] : []))
    return { ...faults, delaysMs }
  })
}
