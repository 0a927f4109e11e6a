import { setTimeout } from 'node:timers/promises'
import { expect, onTestFinished } from 'vitest'
import { openBroker } from '../../cli/connect/broker.js'
import { openStore } from '../../cli/connect/store.js'
import { lanes } from '../../src/stores/tables.js'
import { createTable } from '../support/steps.js'
import { supervise } from './supervisor.js'
import { counts, KEYS, target, wrongs } from './tables.js'

const context = { resolve: (path) => path }
const PATIENCE_MS = 180_000

async function prepare(address) {
  const { store, end } = await openStore(address, context, true)
  onTestFinished(() => store.close().then(end))
  await store.migrate()
  await createTable(store, counts.name, 'name text, n integer')
  await createTable(store, target.name, 'name text, n integer')
  await createTable(store, wrongs.name, 'id text, what text')
  await store.rows().put(
    counts,
    KEYS.map((name) => ({ name, n: 0 })),
  )
  await store.rows().put(target, [{ name: 'all', n: 0 }])
  const read = async () => (await store.rows().find(counts, { where: {}, orderBy: ['name'] })).map(({ n }) => n)
  return { rows: store.rows(), read, total: async () => (await read()).reduce((sum, n) => sum + n) }
}

/**
 * Runs producers and consumers as processes until `events` have been applied, with one of `faults` striking during each
 * share of the work, and checks that none was lost, applied twice, invented or out of order.
 * `route` gives the address by which the processes reach a server.
 */
export async function survive({ stores, broker, route = (address) => address, size, events, faults, ...settings }) {
  const [source, sink] = [await prepare(stores[0]), await prepare(stores[1])]
  const group = (role, store) =>
    Array.from({ length: size }, () =>
      supervise(new URL('worker.ts', import.meta.url), (starts) => [
        JSON.stringify({
          role,
          store: route(store),
          broker: route(broker),
          dieAfter: starts === 0 ? 5 : 0,
          ...settings,
        }),
      ]),
    )
  const system = { producers: group('producer', stores[0]), consumers: group('consumer', stores[1]) }
  const workers = [...system.producers, ...system.consumers]
  const until = async (what, isDone) => {
    for (const giveUpAt = Date.now() + PATIENCE_MS; !(await isDone().catch(() => false)); await setTimeout(30)) {
      for (const worker of workers) worker.check()
      expect(await sink.rows.find(wrongs, { where: {}, limit: 5 }).catch(() => [])).toEqual([])
      if (Date.now() > giveUpAt)
        throw new Error(`Gave up waiting until ${what}.\n${workers.map(({ output }) => output).join('\n--\n')}`)
    }
  }

  for (const [index, fault] of faults.entries()) {
    const n = Math.ceil((events * (index + 1)) / faults.length)
    const applied = await sink.total()
    await source.rows.put(target, [{ name: 'all', n }])
    await until('events flow', async () => (await sink.total()) > applied)
    await setTimeout(Math.random() * 50)
    await fault(system)
    await until(`${n} events are published after fault ${index}`, async () => (await source.total()) >= n)
    // Leaving the consumers a little behind keeps them busy when the next fault strikes.
    await until(
      `consumers follow after fault ${index}`,
      async () => (await sink.total()) >= n - events / faults.length / 2,
    )
  }

  await until('all are applied', async () => (await sink.total()) >= (await source.total()))
  const reader = await openBroker(broker, context, true)
  onTestFinished(() => reader.close())
  await until('all are acknowledged', async () => (await reader.lag('consumer/counter', ['steps'])) === 0)
  await until('every process is up', async () => workers.every(({ isUp }) => isUp))
  await until('the last are applied', async () => String(await sink.read()) === String(await source.read()))

  expect(await sink.rows.find(wrongs, { where: {} })).toEqual([])
  expect(await source.total()).toBeGreaterThanOrEqual(events)
  expect(await sink.rows.count(lanes, { due_at: null })).toBe(0)
  // The run proves nothing about repeats unless there were some. A broker that forgets gets its share, but loses the proof.
  const repeats = (await reader.lag('nobody', ['steps'])) - (await source.total())
  expect(repeats).toBeGreaterThanOrEqual(settings.brokerForgets ? 0 : 1)
  expect(await Promise.all(workers.map((worker) => worker.stop('SIGTERM')))).toEqual(workers.map(() => 0))
}

const anyOf = (workers) => workers[Math.floor(Math.random() * workers.length)]

export const killOne = (role) => (system) => anyOf(system[role]).signal('SIGKILL')

export const killAll = ({ producers, consumers }) => {
  for (const worker of [...producers, ...consumers]) worker.signal('SIGKILL')
}

/** Freezes all of a role but one, whichever holds the lease, and thaws them once that has run out. */
export const freeze =
  (role, ms, spared = 0) =>
  async (system) => {
    const frozen = system[role].filter((_, index) => index !== spared)
    for (const worker of frozen) worker.signal('SIGSTOP')
    await setTimeout(ms)
    for (const worker of frozen) worker.signal('SIGCONT')
  }
