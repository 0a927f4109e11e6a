import { MongoClient } from 'mongodb'
import { expect, onTestFinished, test } from 'vitest'
import { defineSaga } from '../../src/index.js'
import { sagas } from '../../src/stores/saga-tables.js'
import { onEachStore } from '../support/runtime.js'
import { begin, ending, reserve, sagaWorld, waitsForReply } from './support.js'

const WAITING = 100_000

/** MongoDB passes over a partial index without a word, so this asks it which operations examined many documents. */
async function watchScans(address) {
  const client = new MongoClient(address)
  onTestFinished(() => client.close())
  const filter = { $or: [{ docsExamined: { $gt: 1000 } }, { keysExamined: { $gt: 1000 } }] }
  await client.db().command({ profile: 1, filter })
  return async () =>
    (await client.db().collection('system.profile').find().toArray()).map(({ planSummary }) => planSummary)
}

onEachStore('100,000 waiting sagas', (kind) => {
  test('are never read into a process that starts and runs others', { timeout: 400_000 }, async () => {
    const world = await sagaWorld(kind)
    const store = world.database.open()
    const rows = store.rows.bind(store)
    const read = new Set()
    store.rows = (tx) => {
      const own = rows(tx)
      const find = async (table, query) => {
        const found = await own.find(table, query)
        if (table === sagas) for (const { id } of found) read.add(id)
        return found
      }
      return new Proxy(own, { get: (_, name) => (name === 'find' ? find : own[name].bind(own)) })
    }
    const trips = world.service('trips', { store })
    const waiting = trips.saga(defineSaga('wait').step('reserve', { ...reserve, timeoutMs: 3_600_000 }))
    const quick = trips.saga(defineSaga('quick').step('work', { run() {} }))
    const runQuick = (prefix) =>
      Promise.all(
        Array.from({ length: 20 }, (_, n) => begin(trips, quick, prefix + n).then(() => ending(quick, prefix + n))),
      )
    await trips.start()
    const { id } = await begin(trips, waiting)
    await waitsForReply(waiting, 'ReserveSeats')
    await runQuick('before')
    await trips.stop()
    const [row] = await rows().find(sagas, { where: { id } })
    for (let at = 1; at < WAITING; at += 5000) {
      const copies = Array.from({ length: Math.min(5000, WAITING - at) }, (_, n) => ({ ...row, id: `copy-${at + n}` }))
      await store.transaction((tx) => rows(tx).insert(sagas, copies))
    }

    read.clear()
    const scans = kind === 'mongodb' ? await watchScans(world.database.address) : undefined
    await trips.start()
    await runQuick('after')
    expect((await scans?.()) ?? []).toEqual([])
    expect((await trips.status()).sagas.running).toBe(WAITING)
    expect(read.size).toBeLessThan(30)
  })
})
