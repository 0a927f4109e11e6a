import { figure, median, percentile, type Suite, type Table, withSpread } from '../harness.js'
import { Connect, HEAP_MB } from '../peers/debezium/connect.js'
import {
  CDC,
  DEBEZIUM,
  HAND_WRITTEN,
  isOurs,
  type Outbox,
  outboxes,
  PEER_POLLING,
  PEER_REPLICATION,
  POLLING,
} from '../runtime/contenders.js'
import { type Delays, type Drain, delays, drain, type Stage, USUAL } from '../runtime/relays.js'
import {
  compare,
  FAULTS,
  fastest,
  faultsOf,
  peakOf,
  rateOf,
  rateTable,
  type Target,
  targetTable,
} from '../runtime/report.js'
import { scope } from '../runtime/scope.js'
import { server, servers } from '../runtime/site.js'

/** A few seconds' work for each. pg-transactional-outbox slows as its backlog grows, so a small one favours it. */
const BACKLOG: Record<Outbox, number> = {
  [POLLING]: 200_000,
  [CDC]: 200_000,
  [DEBEZIUM]: 200_000,
  [HAND_WRITTEN]: 40_000,
  [PEER_POLLING]: 2000,
  [PEER_REPLICATION]: 3000,
}

/** `share` scales the backlog. */
const VARIANTS: Record<string, Partial<Drain> & { share(name: Outbox): number }> = {
  '100-byte events': { bytes: 100, share: () => 0.5 },
  '20 kB events': { bytes: 20_000, share: (name) => (BACKLOG[name] > 10_000 ? 0.04 : 0.2) },
  'one hot key': { keys: 1, share: (name) => (BACKLOG[name] > 10_000 ? 0.5 : 0.1) },
  'long transaction open': { longTransaction: true, share: () => 0.5 },
  'one commit, relay running': { live: true, perTransaction: 1e6, share: () => 0.5 },
}

/** Until the JVMs of Kafka and Debezium have compiled what they run, more work still makes them faster. */
async function warmUp(stage: Stage): Promise<void> {
  await drain(stage, DEBEZIUM, { ...USUAL, count: 600_000 })
  await drain(stage, HAND_WRITTEN, { ...USUAL, count: 20_000 })
}

async function backlogs(stage: Stage, onRedis: Stage, rounds: number): Promise<[Table[], Target[]]> {
  const usual = (on: Stage, share: number) => (name: Outbox) =>
    drain(on, name, { ...USUAL, count: BACKLOG[name] * share })
  const kafka = await compare(rounds, outboxes, usual(stage, 1))
  const redis = await compare(rounds, [POLLING, HAND_WRITTEN], usual(onRedis, 0.5))
  const better = fastest(kafka, POLLING, CDC)
  const against = (ours: Outbox, peer: Outbox): number => rateOf(kafka[ours]) / rateOf(kafka[peer])
  const work =
    'Events of 500 bytes over 1,000 keys, committed ten at a time before the relay starts, each sent with 7 headers.'
  return [
    [
      rateTable(
        'Backlog to Kafka',
        `${work} Three partitions, acks=all, no compression. The CDC relay sends a backlog from the table, and then turns to the log. Debezium has a heap of ${HEAP_MB} MB, and one warm JVM for all its runs; the other peers send with kafkajs.`,
        'event',
        kafka,
      ),
      rateTable('Backlog to Redis', `${work} Redis flushes every write to disk.`, 'event', redis),
    ],
    [
      [`Backlog to Kafka (${better})`, DEBEZIUM, against(better, DEBEZIUM), 2],
      [`Peak memory (${better})`, DEBEZIUM, peakOf(kafka[DEBEZIUM]) / peakOf(kafka[better]), 4],
      [`Backlog to Kafka (${POLLING})`, PEER_POLLING, against(POLLING, PEER_POLLING), 25],
      [`Backlog to Kafka (${CDC})`, PEER_REPLICATION, against(CDC, PEER_REPLICATION), 25],
      [`Backlog to Kafka (${POLLING})`, HAND_WRITTEN, against(POLLING, HAND_WRITTEN), 3],
      [`Backlog to Redis (${POLLING})`, HAND_WRITTEN, rateOf(redis[POLLING]) / rateOf(redis[HAND_WRITTEN]), 2],
    ],
  ]
}

async function variants(stage: Stage, rounds: number): Promise<Table> {
  const rows: Table['rows'] = []
  for (const [title, { share, ...variant }] of Object.entries(VARIANTS)) {
    const results = await compare(rounds, outboxes, (name) =>
      drain(stage, name, { ...USUAL, ...variant, count: BACKLOG[name] * share(name) }),
    )
    const cells = Object.values(results).map((runs) => {
      const rate = rounds > 1 ? withSpread(runs.map(({ perSecond }) => perSecond)) : figure(rateOf(runs))
      return runs.some(({ lost, misordered }) => lost + misordered > 0) ? `${rate} [${faultsOf(runs)}]` : rate
    })
    rows.push([title, ...cells])
  }
  return {
    title: 'Other backlogs to Kafka',
    method: `Events/s, ${rounds > 1 ? `median of ${rounds} (range)` : 'one run each'}, on smaller backlogs. In the last row the CDC relay reads the log. Square brackets would give events ${FAULTS}.`,
    columns: ['', ...outboxes],
    rows,
  }
}

async function latencies(stage: Stage, rounds: number, timed: number): Promise<[Table, Target[]]> {
  const results = await compare(rounds, outboxes, (name) => delays(stage, name, 200, 200, timed))
  const at = (name: Outbox, fraction: number): number[] =>
    results[name].map(({ delaysMs }: Delays) => percentile(delaysMs, fraction))
  const quickest = (names: Outbox[], fraction: number): Outbox =>
    names.reduce((best, name) => (median(at(name, fraction)) < median(at(best, fraction)) ? name : best))
  const peers = outboxes.filter((name) => !isOurs(name))
  return [
    {
      title: 'Commit to broker',
      method: `Milliseconds from just before COMMIT until a Kafka consumer in another process has the event, at 200 events/s at random moments. Median of ${rounds} runs (range), each of ${figure(timed)} events after 200 of warm-up. The peers are tuned for latency here; eventseal is at its defaults.`,
      columns: ['', 'p50', 'p99', FAULTS],
      rows: outboxes.map((name) => [
        name,
        withSpread(at(name, 0.5)),
        withSpread(at(name, 0.99)),
        faultsOf(results[name]),
      ]),
    },
    ([POLLING, CDC] as const).flatMap((ours) =>
      [0.5, 0.99].map((fraction): Target => {
        const peer = quickest(peers, fraction)
        const ratio = median(at(peer, fraction)) / median(at(ours, fraction))
        return [`Commit to broker, p${fraction * 100} (${ours})`, peer, ratio, 1]
      }),
    ),
  ]
}

const suite: Suite = ({ full }) =>
  scope(async (defer) => {
    const [onKafka, redis] = await Promise.all([servers(defer), server(defer, 'redis')])
    const connect = await Connect.start(onKafka.broker.address)
    defer(() => connect.stop())
    const stage = { ...onKafka, connect }
    await warmUp(stage)
    const [tables, targets] = await backlogs(stage, { ...onKafka, broker: redis }, full ? 7 : 3)
    const [latency, latencyTargets] = await latencies(stage, full ? 5 : 3, full ? 3000 : 600)
    const others = await variants(stage, full ? 3 : 1)
    return [...tables, others, latency, targetTable('Relay', [...targets, ...latencyTargets])]
  })

export default suite
