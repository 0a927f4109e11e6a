import type { Suite } from '../harness.js'
import { HAND_WRITTEN, PEER_POLLING, PEER_REPLICATION, POLLING } from '../runtime/contenders.js'
import { compare, rateOf, rateTable, targetTable } from '../runtime/report.js'
import { scope } from '../runtime/scope.js'
import { servers } from '../runtime/site.js'
import { WRITERS, write } from '../runtime/writers.js'

const suite: Suite = ({ full }) =>
  scope(async (defer) => {
    const on = await servers(defer, 'redis')
    const names = ['eventseal', PEER_POLLING, PEER_REPLICATION, HAND_WRITTEN] as const
    const results = await compare(full ? 7 : 3, names, (name) =>
      write(on, name === 'eventseal' ? POLLING : name, full ? 40_000 : 20_000),
    )
    const method = `${WRITERS} writers each run BEGIN, one UPDATE, one event of 500 bytes and COMMIT, with no relay running. Only eventseal validates the event and takes its key's next sequence number.`
    return [
      rateTable('Business transactions with one event', method, 'transaction', results),
      targetTable(
        'Writes',
        ([PEER_POLLING, PEER_REPLICATION] as const).map((peer) => [
          'Business transactions',
          peer,
          rateOf(results.eventseal) / rateOf(results[peer]),
          1.2,
        ]),
      ),
    ]
  })

export default suite
