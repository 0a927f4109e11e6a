import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { setImmediate, setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { localBroker } from 'eventseal/sqlite'
import { describe, expect, onTestFinished, test } from 'vitest'
import { held, inbox, leases } from '../../../src/stores/tables.js'
import { startProxy } from '../../rig/index.js'
import { tempFolder } from '../../support/cli.js'
import { accounts, migrated, mongodb, poolOf, postgres } from '../backends.js'
import { fenceOf, gate, range, unsent } from '../helpers.js'
import { hasPrisma } from './prisma.js'
import { Opened, withDrizzle, withKnex, withKysely, withMongoose } from './tools.js'

const withPrisma = hasPrisma() ? (await import('./prisma-tool.js')).withPrisma : undefined
const tools = [
  { name: 'Kysely', backend: postgres, make: withKysely },
  { name: 'Drizzle', backend: postgres, make: withDrizzle },
  { name: 'Knex', backend: postgres, make: withKnex },
  { name: 'Prisma', backend: postgres, make: withPrisma },
  { name: 'Mongoose', backend: mongodb, make: withMongoose },
].filter(({ backend, make }) => backend.isAvailable && make)

/** A tool on a fresh database that it reaches through a proxy, and a plain store to look at that database with. */
async function setUp({ backend, make }) {
  const { url: direct, name, store: plain } = await migrated(backend)
  const proxy = await startProxy(Object.assign(new URL(direct), { pathname: name }).href)
  onTestFinished(() => proxy.close())
  const url = proxy.address
  const broker = localBroker(join(tempFolder(), 'broker.db'))
  const tool = await make({ url, broker, pool: backend === postgres ? poolOf(url) : undefined })
  onTestFinished(() => tool.service.stop().then(tool.close))
  const ids = async () => (await plain.rows().find(accounts, { where: {}, orderBy: ['id'] })).map(({ id }) => id)
  const events = async () => (await unsent(plain)).map(({ key }) => key)
  const open = async (tx, id) => {
    await tool.write(tx, id)
    await tool.service.publish(tx, Opened, { id })
  }
  return { ...tool, plain, proxy, ids, events, open }
}

test('each tool works with no cast', () => {
  const file = fileURLToPath(new URL(withPrisma ? './prisma-tool.ts' : './tools.ts', import.meta.url))
  const root = fileURLToPath(new URL('../../../', import.meta.url))
  const compilerOptions = { noEmit: true, typeRoots: [join(root, 'node_modules/@types')], rootDir: root }
  const folder = tempFolder({
    'tsconfig.json': { extends: join(root, 'tsconfig.json'), compilerOptions, include: [file] },
  })
  const { status, stdout } = spawnSync('npx', ['tsc', '-p', folder], { cwd: root, encoding: 'utf8' })
  expect([stdout, status]).toEqual(['', 0])
})

describe.each(tools)('with $name', (each) => {
  test.each(['the user', 'the service'])(
    'in a transaction of %s, a row and its event commit together or not at all',
    async (who) => {
      const { begin, service, open, nest, ids, events } = await setUp(each)
      const run = who === 'the user' ? begin : service.transaction
      const thenFail = (id) => (tx) => open(tx, id).then(() => Promise.reject(new Error('no')))
      await expect(run(thenFail('lost'))).rejects.toThrow('no')
      await run(async (tx) => {
        await open(tx, 'a')
        await nest?.(tx, thenFail('nested')).catch(() => {})
        await service.publishAll(
          tx,
          ['b', 'a'].map((id) => ({ type: Opened, data: { id } })),
        )
      })
      expect([await ids(), await events()]).toEqual([['a'], ['a', 'b', 'a']])
    },
  )

  test.each(['the user', 'the service'])(
    'when a transaction of %s ends under a publish, its events are written whole and only with the commit, or it rejects',
    async (who) => {
      const { begin, service, write, ids, events } = await setUp(each)
      const run = who === 'the user' ? begin : service.transaction
      const times = (count, wait) => async () => {
        for (const _ of range(count)) await wait()
      }
      const pauses = [
        ...[0, 1, 3, 10, 30, 100].map((count) => times(count, () => null)),
        ...[1, 2, 3, 5, 8, 13, 21, 34, 55].map((count) => times(count, setImmediate)),
      ]
      const expected = []
      for (const [n, pause] of pauses.entries()) {
        for (const id of ['lost', 'kept'].flatMap((fate) => [`${fate} ${n} 1`, `${fate} ${n} 3`])) {
          const batch = range(Number(id.at(-1))).map(() => ({ type: Opened, data: { id } }))
          let published
          const ended = run(async (tx) => {
            await write(tx, id)
            published = Promise.allSettled([service.publishAll(tx, batch)])
            await pause()
            if (id.startsWith('lost')) throw new Error('no')
          })
          await Promise.allSettled([ended])
          const [{ status }] = await published
          const isWritten = (await ids()).includes(id) && status === 'fulfilled'
          if (isWritten) expected.push(...batch.map(() => id))
        }
      }
      expect(await events()).toEqual(expected)
    },
  )

  test('an event may be the first write of a transaction', async () => {
    const { begin, service, events } = await setUp(each)
    await begin((tx) => service.publish(tx, Opened, { id: 'a' }))
    const failed = begin((tx) => service.publish(tx, Opened, { id: 'b' }).then(() => Promise.reject(new Error('no'))))
    await expect(failed).rejects.toThrow('no')
    expect(await events()).toEqual(['a'])
  })

  test('the instance itself, and a transaction that has ended, are refused', async () => {
    const { begin, service, store, root, ids, events } = await setUp(each)
    const ended = []
    for (const run of [begin, service.transaction]) await run(async (tx) => void ended.push(tx))
    for (const tx of [root, ...ended]) {
      await expect(service.publish(tx, Opened, { id: 'a' })).rejects.toMatchObject({ code: 'NO_TRANSACTION' })
    }
    for (const tx of ended) {
      await expect(store.rows(tx).insert(accounts, [{ id: 'a' }])).rejects.toMatchObject({ code: 'NO_TRANSACTION' })
    }
    expect([await ids(), await events()]).toEqual([[], []])
  })

  test('a handler writes with it, and one that swallows an error is parked', async () => {
    const { service, write, open, ids } = await setUp(each)
    service.consumer('audit', { maxAttempts: 1 }).on(Opened, async ({ data: { id } }, { tx }) => {
      await write(tx, `${id} seen`)
      if (id === 'b') await write(tx, 'a').catch(() => {})
    })
    await service.transaction(async (tx) => {
      for (const id of 'abc') await open(tx, id)
    })
    await service.start()
    await service.drain()
    expect(await ids()).toEqual(['a', 'a seen', 'b', 'c', 'c seen'])
    expect((await service.status()).consumers).toMatchObject([{ parked: 1 }])
  })

  test("the store's row operations run in its transaction", async () => {
    const { store, plain } = await setUp(each)
    const fence = await fenceOf(plain)
    const seen = (id) => ({ consumer: 'c', source: 's', id, origin: '{}', seen_at: 1.8e12 })
    const kept = (position, value) => ({ owner: 'o', lane: '2020-01-01', position, envelope: '{"a":1}', value })
    await store.transaction(async (tx) => {
      const rows = store.rows(tx)
      expect(await rows.insert(inbox, [seen('a')])).toHaveLength(1)
      expect(await rows.insert(inbox, ['a', 'b', 'c'].map(seen))).toEqual([seen('b'), seen('c')])
      await rows.put(held, [kept(1, Buffer.from([0, 255])), kept(2, null)])
      await rows.put(held, [kept(3, new Uint8Array([7]))])
      const found = await rows.find(held, {
        where: { position: { in: [1, 2, 3] } },
        orderBy: ['position'],
        limit: 5,
        lock: 'wait',
      })
      expect(found.map((row) => ({ ...row, value: row.value && [...row.value] }))).toEqual([
        kept(1, [0, 255]),
        kept(2, null),
        kept(3, [7]),
      ])
      expect(await rows.update(leases, { name: fence.name }, { add: { expires_at: 1.8e12 } })).toBe(1)
      expect([await rows.remove(inbox, { id: { in: ['a', 'b'] } }, 1), await rows.count(inbox, {})]).toEqual([1, 2])
      expect([
        await store.markSent([1], 1, fence, tx),
        await store.markSent([1], 1, { ...fence, token: 9 }, tx),
      ]).toEqual([true, false])
    })
  })

  test('a clash is a conflict, and a cut connection is an outage', async () => {
    const { store, write, proxy, ids } = await setUp(each)
    const gates = [gate(), gate()]
    const cross = (n) =>
      store.transaction(async (tx) => {
        await write(tx, `a${n}`)
        gates[n].open()
        await gates[1 - n].opened
        await write(tx, `a${1 - n}`)
      })
    const outcomes = await Promise.allSettled([cross(0), cross(1)])
    expect(outcomes.find(({ reason }) => reason).reason).toMatchObject({ code: 'TRANSACTION_CONFLICT' })
    const cut = store.transaction(async (tx) => {
      await write(tx, 'cut')
      proxy.down()
      await write(tx, 'never').finally(() => proxy.restore())
    })
    await expect(cut).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' })
    expect(await ids()).not.toContain('cut')
  })
})

test.skipIf(!postgres.isAvailable)(
  'in every ORM, a slow callback and those that queue behind it survive, and a silent server is given up',
  async () => {
    const onPostgres = tools.filter(({ backend }) => backend === postgres)
    const run = async (each, isSilent) => {
      const { store, write, proxy } = await setUp(each)
      const slowUntil = sleep(9500)
      const work = async (tx, n) => {
        if (isSilent) proxy.stall()
        else await slowUntil
        await write(tx, `a${n}`)
      }
      // One more than a pool holds.
      const outcome = Promise.all(range(isSilent ? 1 : 11).map((n) => store.transaction((tx) => work(tx, n))))
      return outcome
        .then(
          () => 'committed',
          ({ code }) => code,
        )
        .finally(() => proxy.restore())
    }
    const outcomes = await Promise.all(onPostgres.flatMap((each) => [run(each, false), run(each, true)]))
    expect(outcomes).toEqual(onPostgres.flatMap(() => ['committed', 'STORE_UNAVAILABLE']))
  },
)
