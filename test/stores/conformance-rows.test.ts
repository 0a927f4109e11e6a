import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { held as heldEvents, inbox, lanes, leases } from '../../src/stores/tables.js'
import { accounts, backends, migrated } from './backends.js'
import { held, range, retrying } from './helpers.js'

const lease = (name, token = 1) => ({ name, token, expires_at: 0 })
const seen = (id) => ({ consumer: 'billing', source: 'shop', id, origin: '{}', seen_at: 1 })
const lane = (name, due_at) => ({
  owner: 'billing',
  lane: name,
  due_at,
  next_position: 1,
  position: 0,
  id: name,
  type: 'Noted',
  topic: 'orders',
  key: null,
  attempts: 0,
  error_code: null,
  error: null,
  failed_at: null,
})

describe.each(backends)('$name rows', (backend) => {
  test('every value comes back as it went in, alone or in a batch', async () => {
    const rows = (await migrated(backend)).store.rows()
    const texts = ['', 'NULL', `a"b\\c{d},'e'`, '$1 ? $set', '😀 é\n\t']
    const values = [
      null,
      Buffer.alloc(0),
      Buffer.from([0, 255, 92, 34]),
      new Uint8Array([1, 2]),
      Buffer.alloc(99_000, 7),
    ]
    const positions = [0, -1, 2 ** 31, Number.MAX_SAFE_INTEGER, 1_800_000_000_000]
    const given = texts.map((text, i) => ({ lane: text, position: positions[i], envelope: text, value: values[i] }))
    await rows.insert(
      heldEvents,
      given.map((row) => ({ ...row, owner: 'batch' })),
    )
    for (const row of given) await rows.insert(heldEvents, [{ ...row, owner: 'alone' }])
    for (const owner of ['batch', 'alone']) {
      for (const row of given) {
        const found = await rows.find(heldEvents, {
          where: { owner, lane: { in: [row.lane] }, position: row.position },
        })
        const plain = (each) => ({ ...each, value: each.value && Buffer.from(each.value).toString('hex') })
        expect(found.map(plain)).toEqual([plain({ ...row, owner })])
      }
    }
  })

  test('conditions match as documented, and only "is null" matches a null', async () => {
    const rows = (await migrated(backend)).store.rows()
    await rows.insert(lanes, [lane('a', 1), lane('b', 2), lane('c', 3), lane('n', null)])
    const cases = [
      [2, 'b'],
      [null, 'n'],
      [{ not: null }, 'abc'],
      [{ in: [1, 3] }, 'ac'],
      [{ in: [] }, ''],
      [{ notIn: [1] }, 'bc'],
      [{ notIn: [] }, 'abc'],
      [{ lt: 2 }, 'a'],
      [{ lte: 2 }, 'ab'],
      [{ gt: 2 }, 'c'],
      [{ gte: 2, lt: 3 }, 'b'],
    ]
    for (const [due_at, expected] of cases) {
      const found = await rows.find(lanes, { where: { owner: 'billing', due_at }, orderBy: ['lane'] })
      expect([due_at, found.map((row) => row.lane).join('')]).toEqual([due_at, expected])
      expect(await rows.count(lanes, { due_at })).toBe(expected.length)
    }
    expect(await rows.count(lanes, {})).toBe(4)
  })

  test('text sorts by its bytes, and a limit takes the first rows', async () => {
    const rows = (await migrated(backend)).store.rows()
    await rows.insert(
      leases,
      ['b', 'é', 'B', 'a', '_'].map((name) => lease(name)),
    )
    const first = async (limit) =>
      (await rows.find(leases, { where: {}, orderBy: ['name'], limit })).map(({ name }) => name).join('')
    expect([await first(undefined), await first(2), await first(0)]).toEqual(['B_abé', 'B_', ''])
  })

  test('insert gives back the rows whose key was free, in order, and leaves the others alone', async () => {
    const { store } = await migrated(backend)
    await store.rows().insert(inbox, [{ ...seen('b'), seen_at: 9 }])
    const batch = ['z', 'b', 'B', 'lone \ud800', 'a'].map(seen)
    const inserted = await store.transaction((tx) => store.rows(tx).insert(inbox, batch))
    expect(inserted.map((row) => batch.indexOf(row))).toEqual([0, 2, 3, 4])
    expect(await store.rows().insert(inbox, [seen('b')])).toEqual([])
    expect(await store.rows().insert(inbox, [])).toEqual([])
    expect(await store.rows().find(inbox, { where: { id: 'b' } })).toEqual([{ ...seen('b'), seen_at: 9 }])
  })

  test('put inserts or replaces; update sets, adds and counts what matched', async () => {
    const rows = (await migrated(backend)).store.rows()
    await rows.put(leases, [lease('a'), lease('b')])
    await rows.put(leases, [lease('b', 5), lease('c')])
    await rows.put(leases, [lease('c', 7)])
    await rows.put(leases, [])
    expect(await rows.update(leases, { token: { gt: 1 } }, { set: { expires_at: 3 }, add: { token: -1 } })).toBe(2)
    expect(await rows.update(leases, { name: 'a' }, { set: { token: 1 } })).toBe(1)
    expect(await rows.update(leases, { name: 'x' }, { add: { token: 1 } })).toBe(0)
    expect(await rows.find(leases, { where: {}, orderBy: ['name'] })).toEqual([
      lease('a'),
      { name: 'b', token: 4, expires_at: 3 },
      { name: 'c', token: 6, expires_at: 3 },
    ])
  })

  test('remove takes only what matches, and no more than the limit', async () => {
    const { store } = await migrated(backend)
    const rows = store.rows()
    await rows.insert(
      inbox,
      range(10).map((n) => ({ ...seen(`e${n}`), seen_at: n })),
    )
    const old = { seen_at: { lt: 8 } }
    expect(await rows.remove(inbox, old, 3)).toBe(3)
    expect(await store.transaction((tx) => store.rows(tx).remove(inbox, old, 1))).toBe(1)
    expect([await rows.remove(inbox, old), await rows.remove(inbox, old, 3)]).toEqual([4, 0])
    expect(await rows.count(inbox, {})).toBe(2)
  })

  test("the same operations work on a table of the user's, and leave nothing of their own in it", async () => {
    const { store } = await migrated(backend)
    const account = (id, balance) => ({ id, balance, note: null })
    await store.transaction(async (tx) => {
      const rows = store.rows(tx)
      await rows.put(accounts, [account('a', 1)])
      expect(await rows.insert(accounts, [account('a', 2), account('b', 10)])).toEqual([account('b', 10)])
      expect(await rows.find(accounts, { where: { id: 'b' }, lock: 'wait' })).toMatchObject([account('b', 10)])
      expect(await rows.update(accounts, { id: 'b', balance: { gte: 4 } }, { add: { balance: -4 } })).toBe(1)
      expect(await rows.update(accounts, { id: 'b', balance: { gte: 7 } }, { add: { balance: -7 } })).toBe(0)
      expect(await rows.remove(accounts, { id: 'a' })).toBe(1)
    })
    const left = await store.rows().find(accounts, { where: {} })
    expect(left.map(({ _id, ...row }) => row)).toEqual([account('b', 6)])
  })

  test('concurrent additions lose none', async () => {
    const { store, open } = await migrated(backend)
    await store.rows().insert(leases, [lease('n', 0)])
    const stores = [store, open()]
    await Promise.all(range(40).map((n) => stores[n % 2].rows().update(leases, { name: 'n' }, { add: { token: 1 } })))
    expect(await store.rows().find(leases, { where: {} })).toEqual([lease('n', 40)])
  })

  test('a locked read keeps a rival from writing in between', async () => {
    const { store, open } = await migrated(backend)
    await store.rows().insert(leases, [lease('n', 0)])
    const stores = [store, open()]
    const copyAndIncrement = (each) =>
      retrying(each, async (tx) => {
        const [{ token }] = await each.rows(tx).find(leases, { where: { name: 'n' }, lock: 'wait' })
        await each.rows(tx).update(leases, { name: 'n' }, { set: { token: token + 1 } })
      })
    await Promise.all(range(16).map((n) => copyAndIncrement(stores[n % 2])))
    expect(await store.rows().find(leases, { where: {} })).toEqual([lease('n', 16)])
  })

  test.each(backend.overlaps ? [leases, accounts] : [])(
    'a row of $name that is locked is not had by a rival',
    async (table) => {
      const { store } = await migrated(backend)
      await store.rows().insert(table, [table === leases ? lease('n') : { id: 'n' }])
      const take = (lock) => (tx) => store.rows(tx).find(table, { where: {}, lock })
      const first = await held((work) => store.transaction(work), take('wait'))
      const rival = await store.transaction(take('skip')).catch((error) => error.code)
      await first.commit()
      expect([[], 'TRANSACTION_CONFLICT']).toContainEqual(rival)
      expect(await store.transaction(take('skip'))).toHaveLength(1)
    },
  )

  test.each([
    ['commits', 'commit', 0],
    ['rolls back', 'rollBack', 1],
  ])('of two instances that record one event, the second learns whether the first %s', async (_, end, expected) => {
    const { store, open } = await migrated(backend)
    const other = open()
    const first = await held(
      (work) => store.transaction(work),
      (tx) => store.rows(tx).insert(inbox, [seen('e')]),
    )
    const second = retrying(other, (tx) => other.rows(tx).insert(inbox, [...'efghij'].map(seen)))
    // The rival cannot finish before the first does; this only gives it time to try.
    await Promise.race([second, sleep(100)])
    await first[end]()
    expect((await second).filter(({ id }) => id === 'e')).toHaveLength(expected)
    expect(await store.rows().count(inbox, {})).toBe(6)
  })
})
