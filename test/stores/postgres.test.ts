import { chmodSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { postgresStore } from 'eventseal/postgres'
import pg from 'pg'
import { describe, expect, onTestFinished, test } from 'vitest'
import { inbox, outbox } from '../../src/stores/tables.js'
import { freshName, sharedServer, startable, startProxy, startServer } from '../rig/index.js'
import { tempFolder } from '../support/cli.js'
import { accounts, migrated, poolOf, postgres } from './backends.js'
import { event, fenceOf, gate, held, publish, range, unsent, unsentPayloads } from './helpers.js'

const canStart = await startable('postgres')

describe.skipIf(!postgres.isAvailable)('PostgreSQL', () => {
  test('an event inside a savepoint goes or stays with it, and a key keeps its order', async () => {
    const { store, write } = await migrated(postgres)
    await store.transaction(async (tx) => {
      const add = (payload) => store.append(tx, [event('k', payload)])
      await add('before')
      await tx.query('/* nested */ SavePoint a')
      await add('undone')
      await tx.query({ text: 'ROLLBACK TO a' })
      await add('released')
      await tx.query('RELEASE a')
      await tx.query('SELECT 1; SAVEPOINT b')
      await add('undone after an error')
      await write(tx, null).catch(() => {})
      expect(store.isOpen(tx)).toBe(false)
      await tx.query('ROLLBACK TO SAVEPOINT b')
      expect(store.isOpen(tx)).toBe(true)
      await add('after')
    })
    expect((await unsent(store)).map((row) => `${row.sequence} ${row.payload}`)).toEqual([
      '1 before',
      '2 released',
      '3 after',
    ])
  })

  test('publishers that take the same keys in opposite orders never deadlock', async () => {
    const { store } = await migrated(postgres)
    const halfWay = [gate(), gate()]
    const cross = (keys, n) =>
      store.transaction(async (tx) => {
        for (const key of keys) await store.append(tx, [event(key)])
        halfWay[n].open()
        await halfWay[1 - n].opened
        for (const key of keys) await store.append(tx, [event(`${keys[0][0] === 'a' ? 'b' : 'a'}${key.slice(1)}`)])
      })
    await Promise.all(
      ['a', 'b'].map((prefix, n) =>
        cross(
          range(2000).map((key) => `${prefix}${key}`),
          n,
        ),
      ),
    )
    expect(await store.rows().count(outbox, { sequence: 2 })).toBe(4000)
  })

  test('a transaction with one event takes one round trip besides its own statements', async () => {
    const { url, write } = await migrated(postgres)
    const pool = poolOf(url)
    let answers = 0
    pool.on('connect', (client) => client.connection.on('readyForQuery', () => answers++))
    const store = postgresStore(pool)
    await pool.query('SELECT 1')
    answers = 0
    await store.transaction(async (tx) => {
      await store.append(tx, [event('k')])
      await write(tx, 'a')
    })
    expect(answers).toBe(2)
    const batch = range(500).map((n) => ({ consumer: 'c', source: 's', id: `${n}`, origin: '', seen_at: 0 }))
    await store.rows().insert(inbox, batch)
    expect(answers).toBe(3)
  })

  test.each([
    ['plain text', (tx) => tx.query("INSERT INTO accounts VALUES ('a') RETURNING id")],
    ['values', (tx) => tx.query('INSERT INTO accounts VALUES ($1) RETURNING id', ['a'])],
    ['a name', (tx) => tx.query({ name: 'add', text: 'INSERT INTO accounts VALUES ($1) RETURNING id', values: ['a'] })],
    ['a callback', (tx) => promisify(tx.query)('INSERT INTO accounts VALUES ($1) RETURNING id', ['a'])],
    ['a Query', (tx) => promisify(tx.query)(new pg.Query('INSERT INTO accounts VALUES ($1) RETURNING id', ['a']))],
  ])('a first statement with %s is inside the transaction, and gives its own result', async (_, first) => {
    const { url } = await migrated(postgres)
    const store = postgresStore(poolOf(url, { max: 1 }))
    for (const waitMs of [0, 0, 10]) {
      const outcome = store.transaction(async (tx) => {
        await sleep(waitMs)
        throw await first(tx)
      })
      await expect(outcome).rejects.toMatchObject({ command: 'INSERT', rowCount: 1, rows: [{ id: 'a' }] })
    }
    expect(await store.rows().count(accounts, {})).toBe(0)
  })

  test('a named first statement that cannot be prepared fails the same way each time', async () => {
    const { url } = await migrated(postgres)
    const store = postgresStore(poolOf(url, { max: 1 }))
    const run = () => store.transaction((tx) => tx.query({ name: 'bad', text: 'SELECT $1 FROM missing', values: [1] }))
    for (const _ of range(2)) await expect(run()).rejects.toMatchObject({ code: '42P01' })
  })

  test('a callback may choose its isolation level, and a serialisation failure is a conflict', async () => {
    const { store } = await migrated(postgres)
    const outcome = store.transaction(async (tx) => {
      await tx.query('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1')
      await publish(store, event('k'))
      await store.append(tx, [event('k')])
    })
    await expect(outcome).rejects.toMatchObject({ code: 'TRANSACTION_CONFLICT' })
  })

  test("a tx that outlives its transaction cannot write in the next one's", async () => {
    const { url, write } = await migrated(postgres)
    const store = postgresStore(poolOf(url, { max: 1 }))
    const stale = await store.transaction(async (tx) => tx)
    await store.transaction(() => expect(write(stale, 'a')).rejects.toMatchObject({ code: 'NO_TRANSACTION' }))
  })

  test("a publish that is queued behind the user's COMMIT is refused", async () => {
    const { store, pool } = await migrated(postgres)
    const client = await pool.connect()
    await client.query('BEGIN')
    const late = Promise.all([client.query('ROLLBACK'), store.append(client, [event('k')])])
    await expect(late.finally(() => client.release())).rejects.toMatchObject({ code: 'NO_TRANSACTION' })
    expect(await unsent(store)).toEqual([])
  })

  test.each([
    ['pipelining', { pipeline: true }],
    [
      'type parsers of its own',
      { types: { getTypeParser: (oid) => (oid === 20 ? BigInt : pg.types.getTypeParser(oid)) } },
    ],
    ['serializable transactions', { options: '-c default_transaction_isolation=serializable' }],
  ])('a pool with %s works', async (_, options) => {
    const { url } = await postgres.create()
    const store = postgresStore(poolOf(url, options))
    await Promise.all([store.migrate(), store.migrate()])
    await publish(store, event('k'))
    const [row] = await unsent(store)
    expect(await store.markSent([row.position], 5, await fenceOf(store))).toBe(true)
    expect(await store.rows().find(outbox, { where: {} })).toEqual([{ ...row, sequence: 1, sent_at: 5 }])
  })

  test("the schema option keeps eventseal's tables apart, whatever its name, and leaves the user's where they are", async () => {
    const { pool, store: inPublic } = await migrated(postgres)
    const schema = `We'ird "$eventseal$" $1`
    const store = postgresStore(pool, { schema })
    await Promise.all([store.migrate(), store.migrate()])
    await publish(store, event('k', 'one'))
    await publish(store, event('k', 'two'), event('k', 'three'))
    await store.rows().insert(accounts, [{ id: 'a' }])
    await unsent(store)
    expect([await unsentPayloads(store), await unsent(inPublic)]).toEqual([['one', 'two', 'three'], []])
    expect(await store.rows().count({ ...accounts, name: 'public.accounts' }, {})).toBe(1)
  })

  test('a role with no DDL right runs, and a missing right is named', async () => {
    const role = freshName('role')
    const admin = poolOf(await sharedServer('postgres'))
    await admin.query(`CREATE ROLE ${role} LOGIN PASSWORD 'hunter2'`)
    onTestFinished(() => admin.query(`DROP ROLE ${role}`).then(() => {}))
    const { url, pool, open } = await migrated(postgres)
    await pool.query(`GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO ${role}`)
    const store = open(Object.assign(new URL(url), { username: role, password: 'hunter2' }).href)
    await store.migrate()
    await publish(store, event('k'))
    await publish(store, event('k'), event('k'))
    expect(await unsent(store)).toHaveLength(3)
    await pool.query(`REVOKE INSERT ON eventseal_outbox FROM ${role}`)
    await expect(publish(store, event('k', '"secret"'))).rejects.toMatchObject({
      code: 'STORE_FORBIDDEN',
      message: expect.stringMatching(
        /^PostgreSQL at role_\w+@[^ ]+ refused: permission denied for table eventseal_outbox/,
      ),
    })
  })

  test.runIf(canStart)('a wrong password is named, and not shown', async () => {
    const server = await startServer('postgres', { fsync: 'off' })
    onTestFinished(() => server.remove())
    const hba_file = join(tempFolder({ 'hba.conf': 'host all all 127.0.0.1/32 scram-sha-256\n' }), 'hba.conf')
    chmodSync(dirname(hba_file), 0o755)
    await server.restart({ hba_file })
    const store = postgresStore(poolOf(server.address.replace('postgres@', 'app:hunter2@')))
    await expect(store.migrate()).rejects.toMatchObject({
      code: 'STORE_UNAVAILABLE',
      message: expect.stringMatching(
        /^PostgreSQL at app@[\d.:]+\/postgres is unavailable: password authentication failed for user "app"$/,
      ),
    })
  })

  test('a connection that goes silent is given up, and a long statement on a sound one is not', async () => {
    const { url, store, open } = await migrated(postgres)
    const proxy = await startProxy(url)
    const proxied = open(proxy.address)
    onTestFinished(() => proxy.close())
    const slow = store.transaction((tx) => tx.query('SELECT pg_sleep(9)'))
    const silent = proxied.transaction(async (tx) => {
      // New connections still reach the server; only this one's answers never arrive.
      tx.connection.stream.pause()
      await tx.query('SELECT 1')
    })
    await expect(silent).rejects.toMatchObject({
      code: 'STORE_UNAVAILABLE',
      message: expect.stringContaining('silent'),
    })
    await slow
  })

  test('notifications reach another process, coalesced, and again after the listening connection is cut', async () => {
    const { store, open, pool } = await migrated(postgres)
    let wakes = 0
    onTestFinished(open().listen('shop', () => wakes++))
    await expect.poll(() => wakes).toBe(1)
    for (const _ of range(1000)) store.notify('shop')
    store.notify('other')
    await store.close()
    await expect.poll(() => wakes).toBe(3)
    await pool.query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
      WHERE datname = current_database() AND query IN ('LISTEN eventseal', ';')`)
    await expect.poll(() => wakes).toBe(4)
    store.notify('shop')
    await expect.poll(() => wakes).toBe(5)
  })

  describe('the cost of a poll', () => {
    /** A store on one connection, and the outbox rows and index entries that a piece of work makes the server read. */
    async function counting(url) {
      const pool = poolOf(url, { max: 1 })
      const read = async () => {
        // Before PostgreSQL 15, statistics arrive later.
        await pool.query('SELECT pg_stat_force_next_flush()')
        const { rows } = await pool.query(`SELECT seq_tup_read + (
            SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'eventseal_outbox') AS rows
          FROM pg_stat_user_tables WHERE relname = 'eventseal_outbox'`)
        return Number(rows[0].rows)
      }
      return { store: postgresStore(pool), cost: async (work) => -(await read()) + (await work().then(read)) }
    }
    const load = (pool, sentAt) =>
      pool.query(`INSERT INTO eventseal_outbox (id, source, topic, type, time, payload, sent_at)
        SELECT n, 'shop', 't', 'T', 0, '{}', ${sentAt} FROM generate_series(1, 30000) AS n`)

    test.each([
      ['every row is unsent', ['NULL'], 'UPDATE eventseal_outbox SET sent_at = 1; VACUUM eventseal_outbox'],
      ['every row is sent', ['1'], 'SELECT'],
      ['the table is empty', [], 'SELECT'],
    ])('does not grow with the table when the statistics say that %s', async (_, loads, then) => {
      const { url, pool } = await migrated(postgres)
      await pool.query('ALTER TABLE eventseal_outbox SET (autovacuum_enabled = false)')
      for (const sentAt of loads) await load(pool, sentAt)
      await pool.query('ANALYZE eventseal_outbox')
      for (const statement of then.split(';')) await pool.query(statement)
      await load(pool, 'NULL')
      const { store, cost } = await counting(url)
      const fence = await fenceOf(store)
      const batch = async () => {
        const rows = await unsent(store, { limit: 500 })
        await store.markSent(
          rows.map(({ position }) => position),
          1,
          fence,
        )
        await store.transaction((tx) => store.rows(tx).remove(outbox, { source: 'shop', sent_at: { lt: 2 } }, 500))
      }
      // The first read may pass over entries that vacuum had to leave.
      await batch()
      expect(await cost(batch)).toBeLessThan(5000)
    })

    test('does not grow with what was sent since a long transaction began, and no late event is missed', async () => {
      const { url, pool, own, write } = await migrated(postgres)
      const long = await held(own, (tx) => write(tx, 'long'))
      const { store, cost } = await counting(url)
      const fence = await fenceOf(store)
      const drain = async () => {
        const rows = await unsent(store)
        await store.markSent(
          rows.map(({ position }) => position),
          1,
          fence,
        )
        return rows
      }
      await load(pool, 'NULL')
      await drain()
      const late = await held(own, (tx) => store.append(tx, [event('k', 'late')]))
      for (const until = Date.now() + 500; Date.now() < until; await drain()) await publish(store, event('other'))
      await late.commit()
      expect(await drain()).toMatchObject([{ payload: 'late' }])
      await expect.poll(() => cost(drain)).toBeLessThan(1000)

      await pool.query('UPDATE eventseal_outbox SET sent_at = NULL WHERE position = 7')
      await expect.poll(drain).toMatchObject([{ position: 7 }])
      await long.commit()
      await pool.query('TRUNCATE eventseal_outbox RESTART IDENTITY')
      await publish(store, event('k', 'after a restore'))
      expect(await drain()).toMatchObject([{ payload: 'after a restore', position: 1 }])
    })
  })
})
