import type { Suite } from '../harness.js'
import { compare, rateOf, rateTable, targetTable } from '../runtime/report.js'
import { runSagas } from '../runtime/sagas.js'
import { scope } from '../runtime/scope.js'
import { servers } from '../runtime/site.js'

const CALLERS = 32

const suite: Suite = ({ full }) =>
  scope(async (defer) => {
    const on = await servers(defer, 'redis')
    const results = await compare(full ? 7 : 3, ['eventseal', 'DBOS'], (name) =>
      runSagas(on, name, { count: name === 'DBOS' ? 1500 : 6000, callers: CALLERS }),
    )
    const method = `${CALLERS} callers each start a saga and wait for its end. Each step is one INSERT into PostgreSQL. In eventseal that write commits with the saga's state; DBOS runs plain steps, whose writes can repeat after a crash.`
    return [
      rateTable('Saga of four local steps', method, 'saga', results),
      targetTable('Sagas', [['Saga of four local steps', 'DBOS', rateOf(results.eventseal) / rateOf(results.DBOS), 4]]),
    ]
  })

export default suite
