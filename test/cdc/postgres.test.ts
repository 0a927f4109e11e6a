import { execFileSync } from 'node:child_process'
import { realpathSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { postgresStore } from 'eventseal/postgres'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { freshName, startable, startServer } from '../rig/index.js'
import { programs } from '../rig/programs.js'
import { poolOf, postgres } from '../stores/backends.js'
import { held, range, unsent } from '../stores/helpers.js'
import { publishSteps, Stepped } from '../support/steps.js'
import { cdcWorld, firstDeliveries } from './world.js'

describe.skipIf(!(await startable('postgres')))("the CDC relay on PostgreSQL's log", () => {
  let server
  beforeAll(async () => {
    server = await startServer('postgres', { wal_sender_timeout: '2s', fsync: 'off', min_wal_size: '32MB' })
  })
  afterAll(() => server.remove())

  async function started(options = {}) {
    const world = await cdcWorld(postgres, server.address)
    const running = await world.relay(options)
    await world.onLog()
    const value = async (sql) => Object.values((await world.pool.query(sql)).rows[0])[0]
    const passed = (lsn) =>
      value(`SELECT confirmed_flush_lsn >= '${lsn}' FROM pg_replication_slots WHERE database = current_database()`)
    return { ...world, running, value, passed, now: () => value('SELECT pg_current_wal_flush_lsn()') }
  }
  async function configure(pool, name, value) {
    await pool.query(value === undefined ? `ALTER SYSTEM RESET ${name}` : `ALTER SYSTEM SET ${name} = '${value}'`)
    await pool.query('SELECT pg_reload_conf()')
  }
  const problemOf = (service) => expect.poll(async () => (await service.health()).problems[0]?.message)
  const ofStep = (step) => (messages) => messages.some(({ key }) => key === step)

  test('the slot moves while the outbox is idle, and retained WAL falls', async () => {
    const { running, passed, now } = await started()
    const elsewhere = poolOf(server.address)
    await elsewhere.query(`CREATE TABLE ${freshName()} AS SELECT repeat('x', 1000) FROM generate_series(1, 30000)`)
    const end = await now()
    await expect.poll(() => passed(end)).toBe(true)
    const retained = async () => {
      await elsewhere.query('CHECKPOINT')
      return (await running.status()).outbox.retainedWalBytes
    }
    await expect.poll(retained, { interval: 300 }).toBeLessThan(1e6)
  })

  test('of two commits back to back, only the one that the broker has is acknowledged, and the stream outlasts the wait', async () => {
    const { own, publisher, holdBroker, passed, now, sent, slot, onLog, logs } = await started({ batchSize: 1 })
    const { active_pid } = await slot()
    const hold = holdBroker(ofStep('b'))
    const open = (key) => held(own, (tx) => publisher.publish(tx, Stepped, { key, n: 1 }))
    const [a, b] = [await open('a'), await open('b')]
    const beforeFirst = await now()
    await a.commit()
    await b.commit()
    const afterSecond = await now()
    await hold.reached
    await expect.poll(() => passed(beforeFirst)).toBe(true)
    // More than wal_sender_timeout, with enough behind it to pause the socket.
    await publishSteps(publisher, 'c1 c2 c3 c4')
    await sleep(3000)
    expect(await passed(afterSecond)).toBe(false)
    hold.release()
    await expect.poll(() => passed(afterSecond)).toBe(true)
    await sleep(2500)
    await onLog()
    expect([await sent(), (await slot()).active_pid, logs]).toEqual([
      ['a1', 'b1', 'c1', 'c2', 'c3', 'c4'],
      active_pid,
      [],
    ])
  })

  test('a very large transaction waits in the server while the broker is slow', async () => {
    const { pool, holdBroker, value, intercept, store, onLog } = await started()
    const hold = holdBroker()
    await pool.query(`INSERT INTO eventseal_outbox (id, source, topic, type, time, payload)
      SELECT n, 'shop', 'big', 'T', 0, '"' || repeat('x', 100000) || '"' FROM generate_series(1, 600) AS n`)
    await hold.reached
    const waitsFor = () =>
      value("SELECT wait_event FROM pg_stat_activity WHERE backend_type = 'walsender' AND datname = current_database()")
    await sleep(1500)
    await expect.poll(waitsFor, { timeout: 10_000 }).toBe('WalSenderWriteData')
    let largest = 0
    intercept(async (messages) => {
      largest = Math.max(largest, messages.length)
    })
    hold.release()
    await expect.poll(() => unsent(store, { limit: 1 })).toEqual([])
    expect(largest).toBeLessThan(50)
    await onLog()
  })

  test('rows of one COPY are all delivered though the relay fails halfway', async () => {
    const { url, intercept, publisher, sent } = await started({ batchSize: 100 })
    let sends = 0
    intercept(async ([{ topic }]) =>
      topic === 'steps' && ++sends === 5 ? Promise.reject(new Error('down')) : undefined,
    )
    const input = range(1000)
      .map((n) => `e${n}\tshop\tsteps\ta\tT\t0\t{"key":"a","n":${n}}\n`)
      .join('')
    const psql = join(dirname(realpathSync(await programs.postgres())), 'psql')
    execFileSync(
      psql,
      [url, '-Xqc', 'COPY eventseal_outbox (id, source, topic, key, type, time, payload) FROM STDIN'],
      { input },
    )
    await publisher.drain()
    expect(sends).toBeGreaterThan(5)
    expect(firstDeliveries(await sent(), 'a')).toEqual(range(1000).map((n) => `a${n}`))
  })

  test.each(['dropped', 'invalidated', 're-created'])('events are not lost with a slot that is %s', async (fate) => {
    const { running, relay, publisher, pool, slot, sent, logs, onLog } = await started()
    await publishSteps(publisher, 'a1')
    await running.drain()
    await running.stop()
    await expect.poll(async () => (await slot()).active).toBe(false)
    await publishSteps(publisher, 'a2')
    const { slot_name } = await slot()
    if (fate === 'invalidated') {
      await configure(pool, 'max_slot_wal_keep_size', '0')
      const status = async () => {
        await pool.query("SELECT pg_logical_emit_message(false, 'x', 'x'), pg_switch_wal()")
        await pool.query('CHECKPOINT')
        return (await slot()).wal_status
      }
      await expect.poll(status).toBe('lost')
      await configure(pool, 'max_slot_wal_keep_size', undefined)
    } else await pool.query('SELECT pg_drop_replication_slot($1)', [slot_name])
    if (fate === 're-created')
      await pool.query("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", [slot_name])
    await relay()
    await onLog()
    expect(await sent()).toEqual(['a1', 'a2'])
    expect(logs).toEqual(fate === 're-created' ? [] : [expect.stringContaining(`The replication slot ${slot_name}`)])
  })

  describe('while a synchronous standby keeps a commit from being seen', () => {
    /** Commits a step that is in the log, and stays unseen until `show` is called. */
    async function unseenStep({ pool, own, publisher, value, name }) {
      onTestFinished(() => configure(pool, 'synchronous_standby_names', undefined))
      await configure(pool, 'synchronous_standby_names', 'absent')
      await expect.poll(() => value('SHOW synchronous_standby_names')).toBe('absent')
      await sleep(300)
      const committed = own(async (tx) => {
        await tx.query('SET LOCAL synchronous_commit = on')
        await publisher.publish(tx, Stepped, { key: 'a', n: 1 })
      })
      const waiting = `FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND datname = '${name}'`
      await expect.poll(() => value(`SELECT count(*) ${waiting}`)).toBe('1')
      return () => Promise.all([value(`SELECT pg_cancel_backend(pid) ${waiting}`), committed])
    }
    beforeAll(() => server.restart({ synchronous_commit: 'local' }))

    test('its event is sent, once, and marked when it can be seen', async () => {
      const world = await started()
      const show = await unseenStep(world)
      await expect.poll(world.sent).toEqual(['a1'])
      await sleep(200)
      await show()
      await world.running.drain()
      expect([await world.sent(), world.logs]).toEqual([['a1'], []])
    })

    test.each(['before', 'during'])('its event is not repeated if it comes into view %s a stop', async (when) => {
      const world = await started()
      const show = await unseenStep(world)
      await expect.poll(world.sent).toEqual(['a1'])
      // Long enough for the mark to be written, and to find nothing.
      await sleep(100)
      if (when === 'before') await show()
      await Promise.all([world.running.stop(), when === 'during' && sleep(100).then(show)])
      await (await world.relay({ cdc: false })).drain()
      expect(await world.sent()).toEqual(['a1'])
    })

    test('a relay stops though the commit stays unseen', async () => {
      const world = await started()
      const show = await unseenStep(world)
      await expect.poll(world.sent).toEqual(['a1'])
      await world.running.stop()
      await show()
      await (await world.relay({ cdc: false })).drain()
      expect(firstDeliveries(await world.sent(), 'a')).toEqual(['a1'])
    })

    test('a relay that starts meanwhile keeps its event ahead of the next', async () => {
      const world = await started()
      await world.running.stop()
      const show = await unseenStep(world)
      await world.relay()
      await sleep(1000)
      await show()
      await publishSteps(world.publisher, 'a2')
      await world.publisher.drain()
      expect(await world.sent()).toEqual(['a1', 'a2'])
    })
  })

  test.each([
    ['is dropped', (name) => `DROP PUBLICATION ${name}`],
    ['loses the outbox', (name) => `ALTER PUBLICATION ${name} DROP TABLE eventseal_outbox`],
    ['stops publishing inserts', (name) => `ALTER PUBLICATION ${name} SET (publish = 'delete')`],
  ])('a publication that %s is made again, and nothing is lost', async (_, sql) => {
    const { pool, slot, publisher, sent, onLog } = await started()
    await pool.query(sql((await slot()).slot_name))
    await publishSteps(publisher, 'a1')
    await expect.poll(sent).toEqual(['a1'])
    await onLog()
  })

  test('a partitioned outbox, with a column added, works', async () => {
    const { pool, relay, onLog, publisher, sent } = await cdcWorld(postgres, server.address)
    await pool.query(`ALTER TABLE eventseal_outbox RENAME TO old;
      CREATE TABLE eventseal_outbox (note text DEFAULT 'x', LIKE old INCLUDING ALL) PARTITION BY HASH (position);
      CREATE TABLE even PARTITION OF eventseal_outbox FOR VALUES WITH (MODULUS 2, REMAINDER 0);
      CREATE TABLE odd PARTITION OF eventseal_outbox FOR VALUES WITH (MODULUS 2, REMAINDER 1)`)
    const running = await relay()
    await onLog()
    await publishSteps(publisher, 'a1 a2 a3 a4')
    await running.drain()
    expect(await sent()).toEqual(['a1', 'a2', 'a3', 'a4'])
  })

  test('services on one database, and one service in two schemas, each have a slot', async () => {
    const { relay, onLog, url, value } = await started()
    await relay({ name: 'Shop' })
    await relay({ store: postgresStore(poolOf(url), { schema: 'other' }) })
    await onLog('Shop')
    await expect
      .poll(() => value('SELECT count(*) FROM pg_replication_slots WHERE active AND database = current_database()'))
      .toBe('3')
  })

  test('a role without the rights is told which to get, and works once it has them', async () => {
    const { pool, url, open, relay, onLog } = await cdcWorld(postgres, server.address)
    const role = freshName('role')
    await pool.query(`CREATE ROLE ${role} LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO ${role}`)
    const running = await relay({ store: open(url.replace('postgres@', `${role}@`)) })
    await problemOf(running).toContain('CREATE PUBLICATION')
    await pool.query((await running.health()).problems[0].message.split('run: ').at(-1))
    await problemOf(running).toContain('WITH REPLICATION')
    await pool.query(`ALTER ROLE ${role} WITH REPLICATION`)
    await onLog()
  })

  test('the slot is removed on request, but not under a running relay; a polling relay warns of it', async () => {
    const { running, relay, store, slot, value, logs } = await started()
    await expect(store.changes.remove('shop')).rejects.toMatchObject({ code: 'SLOT_IN_USE' })
    await running.stop()
    const polling = await relay({ cdc: false })
    await expect.poll(() => logs).toEqual([expect.stringContaining('replication slot')])
    expect([await store.changes.remove('shop'), await store.changes.remove('shop')]).toEqual([true, false])
    expect([await slot(), await value('SELECT count(*) FROM pg_publication')]).toEqual([undefined, '0'])
    expect((await polling.status()).outbox).not.toHaveProperty('retainedWalBytes')
  })

  test('it goes on after the server crashes', async () => {
    const { publisher, sent, onLog, holdBroker, running, pool } = await started()
    const hold = holdBroker(ofStep('a'))
    await publishSteps(publisher, 'a1')
    await hold.reached
    await server.kill()
    hold.release()
    await server.start()
    await expect.poll(() => pool.query('SELECT 1')).toBeDefined()
    await publishSteps(publisher, 'a2')
    await onLog()
    await running.drain()
    expect(firstDeliveries(await sent(), 'a')).toEqual(['a1', 'a2'])
  })

  test.each([
    [{ wal_level: 'replica' }, 'ALTER SYSTEM SET wal_level = logical'],
    [{ wal_level: 'logical', max_replication_slots: 0 }, 'raise max_replication_slots'],
    [{ max_replication_slots: 4, max_wal_senders: 0 }, 'Raise max_wal_senders'],
  ])('with %o, the error names the fix', async (settings, fix) => {
    await server.restart(settings)
    const { relay } = await cdcWorld(postgres, server.address)
    await problemOf(await relay()).toContain(fix)
  })
})
