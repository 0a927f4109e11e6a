import { DBOS } from '@dbos-inc/dbos-sdk'
import pg from 'pg'
import { inParallel } from '../../runtime/workers/load.js'
import { recordStep, STEPS } from '../../runtime/workers/steps.js'

/** Plain steps are its fastest kind, although their writes do not commit with their checkpoints. */
export default async function dbos({ database }) {
  const pool = new pg.Pool({ connectionString: database })
  const checkout = DBOS.registerWorkflow(
    async (key) => {
      for (const name of STEPS) await DBOS.runStep(() => recordStep(pool, key, name), { name })
    },
    { name: 'checkout' },
  )
  const quiet = { enableOTLP: false, tracingEnabled: false, runAdminServer: false, logLevel: 'error' }
  DBOS.setConfig({ name: 'bench', systemDatabaseUrl: database, ...quiet })
  await DBOS.launch()
  return {
    run: (count, width) =>
      inParallel(count, width, (n) => DBOS.withNextWorkflowID(`saga-${n}`, () => checkout(`saga-${n}`))),
  }
}
