import type { Suite } from '../harness.js'
import { PEER_POLLING, PEER_REPLICATION, POLLING } from '../runtime/contenders.js'
import { consume } from '../runtime/inboxes.js'
import { compare, fastest, rateOf, rateTable, targetTable } from '../runtime/report.js'
import { scope } from '../runtime/scope.js'
import { servers } from '../runtime/site.js'

const suite: Suite = ({ full }) =>
  scope(async (defer) => {
    const on = await servers(defer)
    const results = await compare(full ? 7 : 3, ['eventseal', PEER_POLLING, PEER_REPLICATION], (name) =>
      name === 'eventseal' ? consume(on, POLLING, 60_000) : consume(on, name, 3000),
    )
    const peer = fastest(results, PEER_POLLING, PEER_REPLICATION)
    const method =
      'Events of 500 bytes over 1,000 keys go from Kafka, through an inbox in PostgreSQL, to a handler of one prepared UPDATE. The peer stores each batch from kafkajs in one transaction, and its listener calls the handler.'
    return [
      rateTable('Idempotent consumer', method, 'event', results),
      targetTable('Inbox', [['Idempotent consumer', peer, rateOf(results.eventseal) / rateOf(results[peer]), 10]]),
    ]
  })

export default suite
