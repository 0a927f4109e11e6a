import { setTimeout } from 'node:timers/promises'
import { onTestFinished, test } from 'vitest'
import { freshPostgres, startable, startProxy, startServer } from '../rig/index.js'
import { freeze, killAll, killOne, survive } from './system.js'

/** Past the relay's lease, the broker's session and the store's limit on an idle transaction. */
const FROZEN_MS = 10_000

async function behindProxy(kind, settings?) {
  const server = await startServer(kind, settings)
  onTestFinished(() => server.remove())
  const proxy = await startProxy(server.address)
  onTestFinished(() => proxy.close())
  const hostOf = (address) => /127\.0\.0\.1:\d+/.exec(address)[0]
  return {
    address: kind === 'kafka' ? `kafka://${server.address}` : server.address,
    route: (address) => address.replace(hostOf(server.address), hostOf(proxy.address)),
    async restart() {
      await server.kill()
      await server.start()
    },
    async cut() {
      for (let cuts = 0; cuts < 5; cuts++, await setTimeout(100)) proxy.cut()
    },
  }
}

async function databaseOn(kind, address, name) {
  return kind === 'postgres' ? (await freshPostgres(address)).url : address.replace('/?', `/${name}?`)
}

// A crash takes from Redis what it acknowledged in the last seconds, or everything.
const SNAPSHOTS_ONLY = { appendonly: 'no', save: '5 1' }
const MEMORY_ONLY = { appendonly: 'no' }

const runs = [
  { store: 'postgres', broker: 'kafka', relay: 'polling', events: 100_000 },
  { store: 'postgres', broker: 'kafka', relay: 'CDC', events: 100_000 },
  { store: 'mongodb', broker: 'redis', relay: 'polling', events: 10_000, settings: SNAPSHOTS_ONLY },
  { store: 'mongodb', broker: 'redis', relay: 'CDC', events: 10_000, settings: MEMORY_ONLY },
]

for (const { store, broker, relay, events, settings } of runs) {
  test.skipIf(!(await startable(store, broker)))(
    `on ${store} and ${broker} with the ${relay} relay, ${events} events survive kills, freezes, restarts and cuts`,
    { timeout: 900_000 },
    async () => {
      const [database, log] = await Promise.all([behindProxy(store), behindProxy(broker, settings)])
      await survive({
        stores: [
          await databaseOn(store, database.address, 'source'),
          await databaseOn(store, database.address, 'sink'),
        ],
        broker: log.address,
        route: (address) => log.route(database.route(address)),
        relay: { cdc: relay === 'CDC' },
        brokerForgets: settings !== undefined,
        size: 3,
        events,
        faults: [
          killOne('producers'),
          killOne('consumers'),
          (system) =>
            Promise.all([freeze('producers', FROZEN_MS, 0)(system), freeze('consumers', FROZEN_MS, 0)(system)]),
          (system) => freeze('producers', FROZEN_MS, 1)(system),
          log.restart,
          database.restart,
          () => Promise.all([database.cut(), log.cut()]),
          killAll,
        ],
      })
    },
  )
}
