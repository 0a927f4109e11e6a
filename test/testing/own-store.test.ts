import { mongoStore } from 'eventseal/mongodb'
import { postgresStore } from 'eventseal/postgres'
import { createKit, simulate } from 'eventseal/testing'
import { MongoClient } from 'mongodb'
import pg from 'pg'
import { describe, expect, onTestFinished, test } from 'vitest'
import { available, freshName, freshPostgres, sharedServer } from '../rig/index.js'
import { event, failureOf } from './support.js'

const Ping = event('Ping')

const backends = {
  async postgres() {
    const database = await freshPostgres()
    const pool = new pg.Pool({ connectionString: database.url })
    const store = postgresStore(pool)
    onTestFinished(() =>
      store
        .close()
        .then(() => pool.end())
        .then(database.drop),
    )
    await pool.query('CREATE TABLE heard (id text)')
    return {
      store,
      write: (tx, id) => tx.query('INSERT INTO heard VALUES ($1)', [id]),
      count: async () => (await pool.query('SELECT * FROM heard')).rowCount,
      async empty() {
        const { rows } = await pool.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        const names = rows.map(({ tablename }) => tablename).filter((name) => name !== 'eventseal_migrations')
        await pool.query(names.map((name) => `DELETE FROM ${name}`).join(';'))
      },
    }
  },
  async mongodb() {
    const client = await MongoClient.connect(await sharedServer('mongodb'))
    const db = client.db(freshName('kit'))
    const store = mongoStore(db)
    onTestFinished(() =>
      store
        .close()
        .then(() => db.dropDatabase())
        .then(() => client.close()),
    )
    const heard = await db.createCollection('heard')
    return {
      store,
      write: (session, id) => heard.insertOne({ id }, { session }),
      count: () => heard.countDocuments(),
      async empty() {
        for (const each of await db.collections())
          if (each.collectionName !== 'eventseal_migrations') await each.deleteMany()
      },
    }
  },
}

for (const [kind, open] of Object.entries(backends)) {
  describe.skipIf(!(await available(kind)))(`with a store on ${kind}`, () => {
    const start = (kit, { store, write }, onCall = () => {}) =>
      kit.service({
        name: 'own',
        store,
        setUp: (service) =>
          service.consumer('ears').on(Ping, async ({ data }, context) => {
            await write(context.tx, data.id)
            onCall(context)
          }),
      })

    test('a kit retries on the virtual clock, and a later kit can use the same database', async () => {
      const backend = await open()
      for (const total of [2, 4]) {
        const kit = createKit()
        const own = await start(kit, backend, ({ attempt }) => expect(attempt).toBe(8))
        await own.publish(Ping, { id: 'a' })
        await kit.publish(Ping, { id: 'b' })
        await kit.redeliver()
        expect([await backend.count(), kit.applied(Ping).length, await kit.parked()]).toEqual([total, 2, []])
      }
    })

    test('a simulation passes sound code, and finds an outside effect that repeats', async () => {
      const backend = await open()
      const scenario = (invariant) => async (kit) => {
        await backend.empty()
        let calls = 0
        const own = await start(kit, backend, () => calls++)
        await own.publish(Ping, { id: 'a' })
        await kit.settle()
        expect(await invariant(calls)).toBe(1)
      }
      expect((await simulate(scenario(backend.count), { schedules: 20 })).faults).toBeGreaterThan(0)
      const { steps } = await failureOf(scenario((calls) => calls))
      expect(steps.map(({ isFault }) => isFault)).toEqual([false, false, true, false])
    })
  })
}
