import { describe, expect, test } from 'vitest'
import { leases, outbox } from '../../src/stores/tables.js'
import { accounts, backends, migrated } from './backends.js'
import { event, fenceOf, held, publish, range, retrying, unsent, unsentPayloads } from './helpers.js'

const positionsOf = (rows) => rows.map(({ position }) => position)

describe.each(backends)('$name outbox', (backend) => {
  test.each(['the store', 'the user'])(
    'in a transaction of %s, a row and its event commit together or not at all',
    async (who) => {
      const { store, write, own } = await migrated(backend)
      const run = who === 'the store' ? (work) => store.transaction(work) : own
      const save = (id, fail) =>
        run(async (tx) => {
          await write(tx, id)
          await store.append(tx, [event('k', id)])
          if (fail) throw new Error('no')
        })
      await expect(save('lost', true)).rejects.toThrow('no')
      await save('kept', false)
      expect(await store.rows().find(accounts, { where: {} })).toMatchObject([{ id: 'kept' }])
      expect(await unsent(store)).toMatchObject([{ payload: 'kept', sequence: 1 }])
    },
  )

  test('anything but an open transaction is refused, and nothing is written', async () => {
    const { store, notTransactions } = await migrated(backend)
    const ended = await store.transaction(async (tx) => tx)
    for (const tx of [...(await notTransactions()), ended, undefined, null, {}]) {
      for (const events of [[event('k')], []]) {
        await expect((async () => store.append(tx, events))()).rejects.toMatchObject({ code: 'NO_TRANSACTION' })
      }
    }
    expect(await unsent(store)).toEqual([])
  })

  test("a write of several steps, such as a saga's start, stops where the user rolls back", async () => {
    const { store, own } = await migrated(backend)
    let ended
    const failed = own(async (tx) => {
      ended = store.rows(tx)
      await store.append(tx, [])
      throw new Error('no')
    })
    await expect(failed).rejects.toThrow('no')
    await expect(ended.insert(accounts, [{ id: 'late' }])).rejects.toMatchObject({ code: 'NO_TRANSACTION' })
    expect(await store.rows().count(accounts, {})).toBe(0)
  })

  test('each source, topic and key counts from 1, in the order of publishing, and an event with no key has no sequence', async () => {
    const { store, own } = await migrated(backend)
    await publish(store, event('b'), event('a'), event(null), event('b'), event('b', '{}', { topic: 'trips' }))
    await own(async (tx) => {
      await Promise.all([store.append(tx, [event('b'), event('a')]), store.append(tx, [event('b')])])
      await store.append(tx, [])
    })
    await publish(store, event(null))
    await publish(store, event('b', '{}', { source: 'other' }))
    const rows = await unsent(store)
    expect(rows.map(({ key, sequence }) => `${key} ${sequence}`).join()).toBe(
      'b 1,a 1,null null,b 2,b 1,b 3,a 2,b 4,null null',
    )
    expect(positionsOf(rows).every(Number.isSafeInteger)).toBe(true)
    expect(await unsent(store, {}, 'other')).toMatchObject([{ sequence: 1 }])
  })

  test('payloads, headers and keys come back as they were published, alone or in a batch', async () => {
    const { store } = await migrated(backend)
    const values = ['\u0000', '\ud800', '😀', null, [], { z: 1, a: { $set: 2 } }, `'"\\{,}`, 'x'.repeat(300_000)]
    const events = values.map((value, n) =>
      event(['', 'NULL', '$k', '😀"\\'][n % 4], JSON.stringify(value), {
        headers: '{"a":"\\u0000"}',
        time: 1.8e12 + n,
      }),
    )
    await publish(store, ...events)
    for (const each of events) await publish(store, each)
    expect(await unsent(store)).toMatchObject([...events, ...events])
  })

  test('with many writers and rollbacks, positions follow sequences, which have no gap', async () => {
    const { store, open } = await migrated(backend)
    const stores = [store, open()]
    const relayed = []
    const fence = await fenceOf(store)
    const relay = async () => {
      const rows = await unsent(store, { limit: 7 })
      relayed.push(...rows)
      await store.markSent(positionsOf(rows), 1, fence)
      return rows.length
    }
    let writing = true
    const writers = Promise.all(
      range(6).map(async (writer) => {
        const each = stores[writer % 2]
        for (const n of range(20)) {
          await retrying(each, async (tx) => {
            for (const key of writer % 2 ? ['a', 'b'] : ['b', 'a']) await each.append(tx, [event(key)])
            if (n % 5 === 0) throw new RangeError()
          }).catch((error) => expect(error).toBeInstanceOf(RangeError))
        }
      }),
    ).finally(() => {
      writing = false
    })
    while (writing) await relay().then(() => new Promise(setImmediate))
    await writers
    while ((await relay()) > 0);
    for (const key of ['a', 'b']) {
      expect(relayed.filter((row) => row.key === key).map((row) => row.sequence)).toEqual(range(96).map((n) => n + 1))
    }
  })

  if (backend.overlaps)
    describe('with overlapping transactions', () => {
      test('an event that took its position first and commits last is still found', async () => {
        const { store, own } = await migrated(backend)
        const fence = await fenceOf(store)
        const slow = await held(own, (tx) => store.append(tx, [event('a', 'slow')]))
        await publish(store, event('b', 'fast'))
        const [fast, ...others] = await unsent(store)
        expect([fast.payload, others]).toEqual(['fast', []])
        await store.markSent([fast.position], 1, fence)
        await slow.commit()
        const [late] = await unsent(store)
        expect(late.payload).toBe('slow')
        expect(late.position).toBeLessThan(fast.position)
      })

      test('a key follows commit order, though the transaction that commits last began first', async () => {
        const { store, write, own } = await migrated(backend)
        let tries = 0
        await own(async (tx) => {
          await write(tx, 'early')
          if (tries++ === 0) await publish(store, event('k', 'committed first'))
          await store.append(tx, [event('k', 'began first')])
        })
        expect(await unsent(store)).toMatchObject([
          { payload: 'committed first', sequence: 1 },
          { payload: 'began first', sequence: 2 },
        ])
      })

      test("a key's next event cannot commit while the one before it is undecided", async () => {
        const { store, own } = await migrated(backend)
        const first = await held(own, (tx) => store.append(tx, [event('k', 'first')]))
        const second = retrying(store, (tx) => store.append(tx, [event('k', 'second')]))
        for (const n of range(5)) await publish(store, event(null, `${n}`))
        expect(await unsentPayloads(store)).toEqual(['0', '1', '2', '3', '4'])
        await first.rollBack()
        await second
        expect((await unsent(store)).at(-1)).toMatchObject({ payload: 'second', sequence: 1 })
      })
    })

  test('unsent honours the limit, the bytes and the rows to skip, and always gives one row', async () => {
    const { store } = await migrated(backend)
    await publish(store, ...range(6).map((n) => event('k', `${n}`.repeat(100))))
    const all = positionsOf(await unsent(store))
    const read = async (options) => positionsOf(await unsent(store, options)).map((position) => all.indexOf(position))
    expect(await read({ limit: 2 })).toEqual([0, 1])
    expect(await read({ limit: 2, skip: [all[0], all[2]] })).toEqual([1, 3])
    expect(await read({ maxBytes: 250 })).toEqual([0, 1, 2])
    expect(await read({ maxBytes: 200, skip: [all[0]] })).toEqual([1, 2])
    expect(await read({ maxBytes: 1 })).toEqual([0])
  })

  test('only the holder of the lease marks rows, and a mark in a transaction is undone with it', async () => {
    const { store } = await migrated(backend)
    const fence = await fenceOf(store)
    await publish(store, event('k', 'a'), event('k', 'b'), event('k', 'c'))
    const [a, b, c] = positionsOf(await unsent(store))
    expect(await store.markSent([a], 7, fence)).toBe(true)
    expect(await store.markSent([], 7, fence)).toBe(true)
    const undone = await held(
      (work) => store.transaction(work),
      (tx) => store.markSent([c], 7, fence, tx),
    )
    await undone.rollBack()
    await store.rows().update(leases, { name: fence.name }, { add: { token: 1 } })
    expect(await store.markSent([b], 7, fence)).toBe(false)
    expect(await store.transaction((tx) => store.markSent([b], 7, fence, tx))).toBe(false)
    expect(await unsentPayloads(store)).toEqual(['b', 'c'])
    expect(await store.rows().find(outbox, { where: { sent_at: { not: null } } })).toMatchObject([
      { position: a, sent_at: 7 },
    ])
  })

  test('positions and sequences go on after the outbox is emptied', async () => {
    const { store } = await migrated(backend)
    await publish(store, event('k'))
    const [first] = await unsent(store)
    expect(await store.rows().remove(outbox, { position: { lte: first.position } })).toBe(1)
    await publish(store, event('k'))
    const [second] = await unsent(store)
    expect(second.position).toBeGreaterThan(first.position)
    expect(second.sequence).toBe(2)
  })

  test('two cleaners under load remove every sent row once, and no unsent one', async () => {
    const { store, open } = await migrated(backend)
    const fence = await fenceOf(store)
    await publish(store, ...range(3000).map((n) => event(`k${n % 50}`, n % 100 ? 'sent' : 'unsent', { time: 0 })))
    await store.markSent(positionsOf((await unsent(store)).filter(({ payload }) => payload === 'sent')), 5, fence)
    const clean = async (each) => {
      const batches = []
      while ((await each.rows().count(outbox, { sent_at: { lt: 10 } })) > 0) {
        batches.push(await each.rows().remove(outbox, { sent_at: { lt: 10 } }, 200))
      }
      return batches
    }
    const load = async () => {
      for (const n of range(20)) await publish(store, event(`k${n}`, 'unsent'))
    }
    const batches = (await Promise.all([clean(store), clean(open()), load().then(() => [])])).flat()
    expect(Math.max(...batches)).toBe(200)
    expect(batches.reduce((sum, count) => sum + count)).toBe(2970)
    expect(await unsentPayloads(store)).toEqual(range(50).map(() => 'unsent'))
  })
})
