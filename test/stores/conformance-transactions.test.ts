import { describe, expect, test } from 'vitest'
import { appliedMigrations, migrations } from '../../src/stores/migrations.js'
import { leases } from '../../src/stores/tables.js'
import { freePort } from '../rig/index.js'
import { accounts, backends, migrated } from './backends.js'
import { event, gate, publish, range, unsent } from './helpers.js'

describe.each(backends)('$name transactions', (backend) => {
  test('the callback runs once, and its result or its very error comes back', async () => {
    const { store } = await migrated(backend)
    expect(await store.transaction(async () => 7)).toBe(7)
    for (const thrown of [new TypeError('mine'), 'text', undefined]) {
      let runs = 0
      const outcome = store.transaction(async () => {
        runs++
        throw thrown
      })
      await expect(outcome).rejects.toBe(thrown)
      expect(runs).toBe(1)
    }
  })

  test("a callback's own refused connection is its own failure, not an outage of the store", async () => {
    const { store, write } = await migrated(backend)
    const url = `http://127.0.0.1:${await freePort()}`
    const outcome = store.transaction((tx) => write(tx, 'a').then(() => fetch(url)))
    await expect(outcome).rejects.toMatchObject({ name: 'TypeError', cause: { code: 'ECONNREFUSED' } })
  })

  test('a transaction is open until it ends, and then takes no write', async () => {
    const { store } = await migrated(backend)
    const tx = await store.transaction(async (tx) => {
      expect(store.isOpen(tx)).toBe(true)
      return tx
    })
    expect(store.isOpen(tx)).toBe(false)
    const late = async () => store.rows(tx).insert(leases, [{ name: 'a', token: 1, expires_at: 0 }])
    await expect(late()).rejects.toMatchObject({ code: 'NO_TRANSACTION' })
  })

  test('far more transactions than connections all finish', async () => {
    const { store, write } = await migrated(backend)
    await Promise.all(range(60).map((n) => store.transaction((tx) => write(tx, `a${n}`))))
    expect(await store.rows().count(accounts, {})).toBe(60)
  })

  test('the store works again after it was closed', async () => {
    const { store } = await migrated(backend)
    await store.close()
    await publish(store, event('k'))
    expect(await unsent(store)).toHaveLength(1)
  })

  if (backend.overlaps)
    describe('on a server', () => {
      test.each([
        ['returns', async () => {}],
        ['publishes', (store, tx) => store.append(tx, [event('k')])],
        ['writes again', (_, tx, write) => write(tx, 'c')],
      ])('a callback that swallows a database error and %s has failed, at the first try', async (_, then) => {
        const { store, write } = await migrated(backend)
        await store.rows().insert(accounts, [{ id: 'taken' }])
        let runs = 0
        const outcome = store.transaction(async (tx) => {
          runs++
          await write(tx, 'b')
          await write(tx, 'taken').catch(() => {})
          await then(store, tx, write)
        })
        await expect(outcome).rejects.toMatchObject({ code: 'TRANSACTION_ABORTED' })
        expect([runs, await store.rows().count(accounts, {}), await unsent(store)]).toEqual([1, 1, []])
      })

      test('a clash is a conflict, even when an ORM has wrapped the error', async () => {
        const { store, write } = await migrated(backend)
        const gates = [gate(), gate()]
        const cross = (n) =>
          store.transaction(async (tx) => {
            await write(tx, `a${n}`)
            gates[n].open()
            await gates[1 - n].opened
            await write(tx, `a${1 - n}`).catch((cause) => {
              throw new Error('Failed query', { cause })
            })
          })
        const outcomes = await Promise.allSettled([cross(0), cross(1)])
        const codes = outcomes.flatMap((outcome) => outcome.reason?.code ?? (outcome.reason ? 'other' : []))
        expect([...new Set(codes)]).toEqual(['TRANSACTION_CONFLICT'])
      })

      test('a callback cannot commit its writes without its events', async () => {
        const { store, write } = await migrated(backend)
        const outcome = store.transaction(async (tx) => {
          await write(tx, 'a')
          await store.append(tx, [event('k')])
          await (tx.query?.('commit;') ?? tx.commitTransaction())
        })
        await expect(outcome).rejects.toMatchObject({ code: 'TRANSACTION_MISUSED' })
        expect(await store.rows().count(accounts, {})).toBe(0)
      })
    })
})

describe.each(backends)('$name migrations', (backend) => {
  test('five instances that start together all start, and another changes nothing', async () => {
    const { open } = await backend.create()
    const stores = range(5).map(() => open())
    await Promise.all(stores.map((store) => store.migrate()))
    await publish(stores[0], event('k'))
    await stores[1].migrate()
    expect(await stores[2].rows().count(appliedMigrations, {})).toBe(migrations.length)
    expect(await unsent(stores[3])).toHaveLength(1)
  })

  test('the printed script does all that migrate does, and can run twice', async () => {
    const { open, runScript } = await backend.create()
    const store = open()
    await runScript(store.migrationScript())
    await runScript(store.migrationScript())
    await publish(store, event('k'))
    expect(await unsent(store)).toHaveLength(1)
    expect(await store.rows().count(appliedMigrations, {})).toBe(migrations.length)
  })

  test('before the tables exist, the error says to migrate', async () => {
    const store = (await backend.create()).open()
    await expect(publish(store, event('k'))).rejects.toMatchObject({ code: 'NOT_MIGRATED' })
    await expect(unsent(store)).rejects.toMatchObject({ code: 'NOT_MIGRATED' })
  })

  test('tables from a newer version are used unless that version says they cannot be', async () => {
    const { store, open } = await migrated(backend)
    await store.rows().insert(appliedMigrations, [{ version: 98, oldest_reader: 1 }])
    await open().migrate()
    await store.rows().insert(appliedMigrations, [{ version: 99, oldest_reader: 99 }])
    await expect(open().migrate()).rejects.toMatchObject({ code: 'STORE_TOO_NEW' })
  })
})
