import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { mongoStore } from 'eventseal/mongodb'
import { MongoBulkWriteError, MongoNetworkError, ObjectId } from 'mongodb'
import { describe, expect, onTestFinished, test } from 'vitest'
import { leases } from '../../src/stores/tables.js'
import { freePort, startable, startServer } from '../rig/index.js'
import { programs } from '../rig/programs.js'
import { tempFolder } from '../support/cli.js'
import { accounts, clientOf, migrated, mongodb } from './backends.js'
import { event, held, publish, range, unsent } from './helpers.js'

describe.skipIf(!mongodb.isAvailable)('MongoDB', () => {
  test('a bulk write that lost a new connection is an outage, unless that was to another server', async () => {
    const { store, url } = await migrated(mongodb)
    const losing = (host) =>
      store.transaction(async () => {
        throw new MongoBulkWriteError(new MongoNetworkError(`connection 17 to ${host} closed`), {})
      })
    await expect(losing(new URL(url).host)).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' })
    await expect(losing('reports.example:27017')).rejects.toBeInstanceOf(MongoBulkWriteError)
  })

  test("a user's documents keep their own ids and values, and a value is never taken for an operator", async () => {
    const { store } = await migrated(mongodb)
    const trips = { name: 'trips', primaryKey: ['_id'] }
    const trip = { _id: new ObjectId(), at: new Date(0), stops: [{ name: 'a' }], __v: 0 }
    await store.transaction(async (tx) => {
      const rows = store.rows(tx)
      expect(await rows.insert(trips, [trip])).toEqual([trip])
      expect(await rows.insert(trips, [{ ...trip, _id: new ObjectId(trip._id), __v: 9 }])).toEqual([])
      await rows.put(trips, [{ _id: trip._id, note: '$at' }])
      expect(await rows.update(trips, { _id: trip._id, __v: 0 }, { set: { stops: [] }, add: { __v: 1 } })).toBe(1)
    })
    const rows = store.rows()
    expect(await rows.find(trips, { where: { at: new Date(0) } })).toEqual([
      { ...trip, stops: [], note: '$at', __v: 1 },
    ])
    expect(await rows.count(trips, { note: /.*/ })).toBe(0)
    expect(await rows.count(trips, { _id: undefined })).toBe(0)
    await expect(rows.remove(trips, { _id: { $ne: null } })).rejects.toMatchObject({ code: 'QUERY_INVALID' })
  })

  test('publishers of different keys never clash, and their positions are distinct', async () => {
    const { store, open } = await migrated(mongodb)
    const stores = [store, open()]
    await Promise.all(range(40).map((n) => publish(stores[n % 2], event(`k${n}`), event(null))))
    expect(new Set((await unsent(store)).map(({ position }) => position)).size).toBe(80)
  })

  test("the driver's withTransaction retries a publish that clashes", async () => {
    const { store, own } = await migrated(mongodb)
    await Promise.all(range(6).map(() => own((session) => store.append(session, [event('k')]))))
    expect((await unsent(store)).map(({ sequence }) => sequence)).toEqual([1, 2, 3, 4, 5, 6])
  })

  test("a publish that was not awaited does not outlive the user's abort", async () => {
    const { store, db } = await migrated(mongodb)
    await unsent(store)
    await db.client.withSession(async (session) => {
      session.startTransaction()
      const late = store.append(session, [event('k')])
      await Promise.allSettled([session.abortTransaction(), late])
    })
    expect(await unsent(store)).toEqual([])
  })

  test("an idle transaction of the user's own is never ended, even on a session that the store used before", async () => {
    const { store, own, write } = await migrated(mongodb)
    await publish(store, event('k'))
    let runs = 0
    const idle = await held(own, (session) => {
      runs++
      return write(session, 'a')
    })
    const waiting = store.rows().put(accounts, [{ id: 'a', note: 'later' }])
    await sleep(9500)
    await idle.commit()
    await waiting
    expect(runs).toBe(1)
  })

  test("the client's own defaults do not change what the store reads", async () => {
    const { url, name } = await migrated(mongodb)
    const options = { useBigInt64: true, ignoreUndefined: true, readPreference: 'secondaryPreferred', w: 0 }
    const store = mongoStore(clientOf(url, options).db(name))
    await store.rows().insert(leases, [{ name: 'n', token: 2 ** 31 - 1, expires_at: 0 }])
    expect(await store.transaction((tx) => store.rows(tx).update(leases, { name: 'n' }, { add: { token: 1 } }))).toBe(1)
    expect(await store.rows().find(leases, { where: {} })).toEqual([{ name: 'n', token: 2 ** 31, expires_at: 0 }])
  })

  test('something other than a Db is refused', () => {
    expect(() => mongoStore(undefined)).toThrow('mongoStore takes a Db')
  })
})

describe.skipIf(!(await startable('mongodb')))('a MongoDB server of its own', () => {
  async function ownServer(settings = {}) {
    const server = await startServer('mongodb', { wiredTigerCacheSizeGB: 0.25, ...settings })
    onTestFinished(() => server.remove())
    return server
  }

  test("a callback that outlasts the server's limit has failed, and is not a conflict to retry for ever", async () => {
    const { store, db, write } = await migrated(mongodb, (await ownServer()).address)
    await db.client.db('admin').command({ setParameter: 1, transactionLifetimeLimitSeconds: 1 })
    const outcome = store.transaction(async (tx) => {
      for (let n = 0; ; n++) await write(tx, `a${n}`).then(() => sleep(200))
    })
    await expect(outcome).rejects.toMatchObject({ code: 'TRANSACTION_ABORTED' })
  })

  test('one that is no replica set is refused, with the fix', async () => {
    const port = await freePort()
    const flags = ['--nounixsocket', '--bind_ip', '127.0.0.1', '--port', `${port}`, '--dbpath', tempFolder()]
    const server = spawn(await programs.mongodb(), flags, { stdio: 'ignore' })
    onTestFinished(async () => void (server.kill('SIGKILL') && (await once(server, 'exit'))))
    await expect(mongoStore(clientOf(`mongodb://127.0.0.1:${port}`).db('shop')).migrate()).rejects.toMatchObject({
      code: 'STORE_UNSUPPORTED',
      message: expect.stringContaining('--replSet'),
    })
  })

  test('readWrite is right enough; a wrong password and a missing right are named, with no secret or payload', async () => {
    const server = await ownServer()
    const admin = clientOf(server.address).db('shop')
    await admin.command({ createUser: 'app', pwd: 'hunter2', roles: ['readWrite'] })
    await admin.command({ createUser: 'reader', pwd: 'hunter2', roles: ['read'] })
    const keyFile = join(tempFolder(), 'key')
    writeFileSync(keyFile, 'eventsealtestkey', { mode: 0o400 })
    await admin.client.close()
    await server.restart({ keyFile })
    const as = (login) =>
      mongoStore(clientOf(`${server.address.replace('//', `//${login}@`)}&authSource=shop`).db('shop'))

    const store = as('app:hunter2')
    await store.migrate()
    await publish(store, event('k'))
    await (await store.changes.open({ source: 'shop' }, () => ({ close() {} }))).close()
    expect(await unsent(store)).toHaveLength(1)
    await expect(as('app:hunter3').migrate()).rejects.toMatchObject({
      code: 'STORE_UNAVAILABLE',
      message: expect.stringMatching(/unavailable: Authentication failed\.$/),
    })
    await expect(publish(as('reader:hunter2'), event(null, '"secret"'))).rejects.toMatchObject({
      code: 'STORE_FORBIDDEN',
      message: expect.stringMatching(
        /not authorized on shop to execute command \{ insert: "eventseal_outbox" \}\. Grant/,
      ),
    })
  })
})
