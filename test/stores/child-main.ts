import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { MongoClient } from 'mongodb'
import pg from 'pg'
import { createService } from '../../src/index.js'
import { mongoStore } from '../../src/mongodb.js'
import { postgresStore } from '../../src/postgres.js'
import { localBroker } from '../../src/sqlite.js'
import { leases } from '../../src/stores/tables.js'
import { publishSteps, Stepped } from '../support/steps.js'
import { event } from './helpers.js'

const [role, url, name, brokerFile] = process.argv.slice(2)
const isPostgres = url.startsWith('postgres')
const driver = isPostgres ? new pg.Pool({ connectionString: url, max: 2 }) : new MongoClient(url)
const store = isPostgres ? postgresStore(driver) : mongoStore(driver.db(name))

const roles = {
  /** Holds the lease's row in a transaction until it is told to go on. */
  async holder() {
    const outcome = store.transaction(async (tx) => {
      await store.rows(tx).update(leases, { name: 'n' }, { add: { token: 100 } })
      await store.append(tx, [event('k')])
      process.send('holding')
      await once(process, 'message')
    })
    process.send(await outcome.then(() => 'committed').catch((error) => error.code))
  },

  /** A CDC relay whose broker, once told to, takes no more. */
  async relay() {
    const broker = localBroker(brokerFile)
    let isStuck = false
    process.on('message', () => {
      isStuck = true
      process.send('stuck')
    })
    const send = (messages) => (isStuck ? new Promise(() => process.send('holding a batch')) : broker.send(messages))
    await createService({
      name: 'shop',
      store,
      broker: { ...broker, send },
      relay: { cdc: true, leaseMs: 2000 },
    }).start()
    process.send('started')
  },

  /** Stops in the middle of a handler, with more consumers than connections, and must then exit by itself. */
  async stopper() {
    const service = createService({
      name: 'shop',
      store,
      broker: localBroker(brokerFile),
      relay: { cdc: process.argv[6] === 'true' },
    })
    const started = new Promise((resolve) => {
      for (const consumer of ['a', 'b', 'c', 'd', 'e']) {
        service.consumer(consumer).on(Stepped, async (_, { tx }) => {
          await store.rows().count(leases, {})
          await store.rows(tx).insert(leases, [{ name: `handled by ${consumer}`, token: 0, expires_at: 0 }])
          if ((await store.rows().count(leases, { token: 0 })) >= 4 || !isPostgres) resolve()
          await sleep(200)
        })
      }
    })
    await service.start()
    await publishSteps(service, 'a1')
    await started
    await service.stop()
    await (isPostgres ? driver.end() : driver.close())
    process.send('stopped', () => process.disconnect())
  },
}
await roles[role]()
