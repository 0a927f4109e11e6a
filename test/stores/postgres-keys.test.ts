import { describe, expect, test } from 'vitest'
import { inbox } from '../../src/stores/tables.js'
import { migrated, postgres } from './backends.js'
import { event, fenceOf, publish, unsent } from './helpers.js'

const ROWS_READ = `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int AS rows
  FROM pg_class WHERE relname LIKE 'eventseal_inbox%'`

describe.skipIf(!postgres.isAvailable)('on PostgreSQL, work on a list of keys', () => {
  test.each([
    ['there are no statistics', 'SELECT'],
    ['the statistics know only of another consumer', 'ANALYZE eventseal_inbox'],
  ])('reads those rows alone when %s', async (_, analyse) => {
    const { store, pool } = await migrated(postgres)
    const load = (consumer) =>
      pool.query(
        `INSERT INTO eventseal_inbox SELECT '${consumer}', 'shop', n, '[]', n FROM generate_series(1, 20000) n`,
      )
    await pool.query('ALTER TABLE eventseal_inbox SET (autovacuum_enabled = false)')
    await load('old')
    await pool.query(analyse)
    await load('new')

    await store.transaction(async (tx) => {
      const rows = store.rows(tx)
      const before = (await tx.query(ROWS_READ)).rows[0].rows
      for (const count of [1, 100]) {
        const ids = Array.from({ length: count }, (_, n) => String(count + n))
        const where = { consumer: 'new', source: 'shop', id: { in: ids } }
        expect(await rows.find(inbox, { where, orderBy: ['id'], lock: 'wait' })).toHaveLength(count)
        expect(await rows.remove(inbox, where)).toBe(count)
      }
      expect((await tx.query(ROWS_READ)).rows[0].rows - before).toBeLessThan(1000)
    })
  })

  test('marks and skips a run of positions, and never a row in a gap', async () => {
    const { store } = await migrated(postgres)
    await publish(store, ...[...'abcdefg'].map((payload) => event('k', payload)))
    const [a, b, c, d, , f] = (await unsent(store)).map(({ position }) => position)
    const left = async (skip) => (await unsent(store, { skip })).map(({ payload }) => payload).join('')
    const fence = await fenceOf(store)
    expect(await left([b, c])).toBe('adefg')
    expect(await left([a, a, c])).toBe('bdefg')
    await store.markSent([d, d, f], 1, fence)
    await store.markSent([b, c], 1, fence)
    expect(await left([])).toBe('aeg')
  })
})
