import { join } from 'node:path'
import { createService } from 'eventseal'
import { postgresStore } from 'eventseal/postgres'
import { localBroker } from 'eventseal/sqlite'
import { describe, expect, onTestFinished, test } from 'vitest'
import { tempFolder } from '../support/cli.js'
import { publishSteps, Stepped, stepsOn } from '../support/steps.js'
import { accounts, poolOf, postgres } from './backends.js'
import { range } from './helpers.js'
import { hasPgBouncer, startPgBouncer } from './pgbouncer.js'

describe.skipIf(!postgres.isAvailable || !hasPgBouncer())('behind PgBouncer in transaction mode', () => {
  async function world() {
    const database = await postgres.create()
    const address = await startPgBouncer(database.url)
    const file = join(tempFolder(), 'broker.db')
    const service = (relay, options = {}) => {
      const store = postgresStore(poolOf(address), options)
      const logger = { info() {}, warn() {}, error() {} }
      const service = createService({ name: 'shop', store, broker: localBroker(file), relay, logger })
      onTestFinished(() => service.stop())
      return service
    }
    const broker = localBroker(file)
    onTestFinished(() => broker.close())
    return { ...database, address, service, broker }
  }

  test('three instances start together, and every event is sent and applied once, in order', async () => {
    const { service, broker, write, open } = await world()
    const instances = range(3).map(() => service({}))
    for (const each of instances) each.consumer('audit').on(Stepped, ({ data }, { tx }) => write(tx, data.key + data.n))
    await Promise.all(instances.map((each) => each.start()))
    const publisher = service(false)
    const keys = [...'abcdef']
    await Promise.all(
      keys.map(async (key) => {
        for (const n of range(20))
          await publishSteps(publisher, n % 2 ? `${key}${n}` : `${key}${n} z${key.charCodeAt(0)}${n}`)
      }),
    )
    await instances[0].drain()
    const sent = await stepsOn(broker)
    for (const key of keys) expect(sent.filter((step) => step[0] === key)).toEqual(range(20).map((n) => `${key}${n}`))
    expect(await open().rows().count(accounts, {})).toBe(180)
  })

  test("a long statement is left to finish, and none of the store's settings stays on a server connection", async () => {
    const { service, address } = await world()
    const shop = service({})
    await shop.start()
    await shop.transaction((tx) => tx.query('SELECT pg_sleep(8)'))
    const pool = poolOf(address)
    for (const _ of range(8)) {
      const { rows } = await pool.query(
        `SELECT name FROM pg_settings WHERE source = 'session' AND name ~ '^(enable|idle|jit)'`,
      )
      expect(rows).toEqual([])
    }
  })

  test('change data capture says that it needs a direct address, and works with one', async () => {
    const { service, broker, url, pool, open } = await world()
    const refused = service({ cdc: true })
    await refused.start()
    await expect.poll(async () => (await refused.health()).problems[0]?.message).toContain('replicationUrl')
    await refused.stop()
    const shop = service({ cdc: true }, { replicationUrl: url })
    await shop.start()
    const streams =
      "SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'START_REPLICATION%'"
    await expect.poll(async () => (await pool.query(streams)).rowCount).toBe(1)
    await publishSteps(shop, 'a1 a2')
    await expect.poll(() => stepsOn(broker)).toEqual(['a1', 'a2'])
    await shop.stop()
    await open().changes.remove('shop')
  })
})
