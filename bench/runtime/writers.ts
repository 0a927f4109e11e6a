import { type Outbox, startOutbox } from './contenders.js'
import { applied, faultsInOrders } from './events.js'
import { pace, type Run } from './measure.js'
import { scope } from './scope.js'
import { freshSite, type Servers } from './site.js'

export const WRITERS = 16

/** Times business transactions that each write one event, with no relay running, and checks that all were stored. */
export function write(servers: Servers, name: Outbox, count: number): Promise<Run> {
  return scope(async (defer) => {
    const site = await freshSite(defer, servers)
    const worker = await startOutbox(defer, name, site, { poolSize: WRITERS })
    const [timed] = await Promise.all([
      pace(count, () => applied(site), worker.pid, servers),
      worker.call('writeFlatOut', count, WRITERS),
    ])
    const { rows } = await site.sql.query(`SELECT count(*) FROM ${await worker.call<string>('outboxTable')}`)
    const { lost, misordered } = await faultsInOrders(site, count)
    return { ...timed, count, lost: Math.max(lost, count - Number(rows[0].count)), misordered }
  })
}
