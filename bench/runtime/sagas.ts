import { installPeer } from '../harness.js'
import { pace, type Run } from './measure.js'
import { scope } from './scope.js'
import { freshSite, type Servers } from './site.js'
import { startWorker } from './worker.js'
import { CREATE_STEPS, STEPS } from './workers/steps.js'

export interface SagaLoad {
  readonly count: number
  /** How many callers there are. Each starts a saga, waits for its end, and starts the next. */
  readonly callers: number
  readonly remote?: boolean
}

/** Times sagas of four steps, and checks that each took its steps once and in order. */
export function runSagas(servers: Servers, name: 'eventseal' | 'DBOS', load: SagaLoad): Promise<Run> {
  return scope(async (defer) => {
    const { count, callers, remote } = load
    const { sql, place } = await freshSite(defer, servers)
    await sql.query(CREATE_STEPS)
    if (name === 'DBOS') installPeer('dbos')
    const module = name === 'DBOS' ? 'peers/dbos/contender.js' : 'runtime/workers/saga.js'
    const worker = await startWorker(defer, module, { ...place, remote })
    const progress = async (): Promise<number> =>
      Number((await sql.query('SELECT max(position) FROM steps')).rows[0].max) / STEPS.length
    const [timed] = await Promise.all([pace(count, progress, worker.pid, servers), worker.call('run', count, callers)])
    const { rows } = await sql.query(
      'SELECT array_agg(step ORDER BY position) = $1 AS sound FROM steps GROUP BY saga',
      [STEPS],
    )
    return { ...timed, count, lost: count - rows.length, misordered: rows.filter(({ sound }) => !sound).length }
  })
}
