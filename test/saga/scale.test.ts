import { expect, test } from 'vitest'
import { defineSaga } from '../../src/index.js'
import { sagas } from '../../src/stores/saga-tables.js'
import { onEachStore } from '../support/runtime.js'
import { begin, ending, reserve, sagaWorld, waitsForReply } from './support.js'

const WAITING = 100_000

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
    await trips.start()
    const { id } = await begin(trips, waiting)
    await waitsForReply(waiting, 'ReserveSeats')
    await trips.stop()
    const [row] = await rows().find(sagas, { where: { id } })
    for (let at = 1; at < WAITING; at += 5000) {
      const copies = Array.from({ length: Math.min(5000, WAITING - at) }, (_, n) => ({ ...row, id: `copy-${at + n}` }))
      await store.transaction((tx) => rows(tx).insert(sagas, copies))
    }

    read.clear()
    await trips.start()
    for (let n = 0; n < 20; n++) {
      await begin(trips, quick, `q-${n}`)
      await ending(quick, `q-${n}`)
    }
    await trips.drain()
    expect((await trips.status()).sagas.running).toBe(WAITING)
    expect(read.size).toBeLessThan(30)
  })
})
