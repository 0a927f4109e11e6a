import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import Database from 'better-sqlite3'
import { expect, onTestFinished, test } from 'vitest'
import { sqliteStore } from '../../src/sqlite.js'
import { tempFolder } from '../support/cli.js'
import { freshWorld } from '../support/runtime.js'
import { publishSteps, Stepped, stepsOn } from '../support/steps.js'

async function withOwnConnection() {
  const { service, database, broker } = await freshWorld('sqlite')
  const db = new Database(database.address)
  onTestFinished(() => void db.close())
  db.exec('CREATE TABLE orders (id TEXT)')
  const insert = db.prepare('INSERT INTO orders VALUES (?)')
  const shop = service({ store: sqliteStore(db) })
  await shop.start()
  const outcome = async () => {
    await shop.drain()
    return { orders: db.prepare('SELECT id FROM orders').pluck().all(), events: await stepsOn(broker) }
  }
  return { db, insert, shop, outcome, service }
}

test("a request that awaits and then rolls back leaves an overlapping one's work alone", async () => {
  const { insert, shop, outcome } = await withOwnConnection()
  const request = (key, fail) =>
    shop.transaction(async (tx) => {
      insert.run(key)
      await shop.publish(tx, Stepped, { key, n: 1 })
      await setTimeout(20)
      if (fail) throw new Error('no')
    })
  await Promise.allSettled([request('a', true), request('b', false), request('c', true)])
  expect(await outcome()).toEqual({ orders: ['b'], events: ['b1'] })
})

test("a write that would fall into another task's transaction is refused, not lost", async () => {
  const { db, insert, shop, outcome } = await withOwnConnection()
  let rollBack
  const open = shop.transaction(
    () =>
      new Promise((_, reject) => {
        rollBack = reject
      }),
  )
  await expect.poll(() => rollBack).toBeDefined()
  expect(() => insert.run('a')).toThrow('service.transaction()')
  expect(() => db.exec("INSERT INTO orders VALUES ('a')")).toThrow('service.transaction()')
  expect(() => shop.publish(db, Stepped, { key: 'a', n: 1 })).toThrow(
    expect.objectContaining({ code: 'NO_TRANSACTION' }),
  )
  rollBack(new Error('no'))
  await expect(open).rejects.toThrow('no')
  insert.run('b')
  expect(await outcome()).toEqual({ orders: ['b'], events: [] })
})

test("publish joins better-sqlite3's own transaction, and an invalid event rolls that back", async () => {
  const { db, insert, shop, outcome } = await withOwnConnection()
  const save = db.transaction((key, n) => {
    insert.run(key)
    shop.publish(db, Stepped, { key, n })
  })
  await expect.poll(() => db.inTransaction).toBe(false)
  save('a', 1)
  expect(() => save('b', 'one')).toThrow('/n')
  await expect(shop.publish(db, Stepped, { key: 'c', n: 1 })).rejects.toMatchObject({ code: 'NO_TRANSACTION' })
  expect(await outcome()).toEqual({ orders: ['a'], events: ['a1'] })
})

test('the relay does not read an event from a transaction that is still open on its connection', async () => {
  const { db, shop, outcome } = await withOwnConnection()
  await expect.poll(() => db.inTransaction).toBe(false)
  db.exec('BEGIN')
  await shop.publish(db, Stepped, { key: 'a', n: 1 })
  await setTimeout(300)
  db.exec('ROLLBACK')
  expect((await outcome()).events).toEqual([])
})

test('two connections in one process wait for each other without blocking it', async () => {
  const { shop, service, outcome } = await withOwnConnection()
  const slow = (each, key) =>
    each.transaction(async (tx) => {
      await setTimeout(50)
      await each.publish(tx, Stepped, { key, n: 1 })
    })
  await Promise.all([slow(shop, 'a'), slow(service(), 'b')])
  expect((await outcome()).events.sort()).toEqual(['a1', 'b1'])
})

test('a transaction inside a transaction is refused, where it would wait for ever', async () => {
  const { shop } = await withOwnConnection()
  await expect(shop.transaction(() => publishSteps(shop, 'a1'))).rejects.toMatchObject({ code: 'NESTED_TRANSACTION' })
})

test('missing tables, and a file that is no database, are named as such', async () => {
  const { service } = await freshWorld('sqlite')
  await expect(publishSteps(service({ store: sqliteStore(':memory:') }), 'a1')).rejects.toThrow('service.migrate()')
  const file = join(tempFolder(), 'notes.txt')
  writeFileSync(file, 'Dear diary, '.repeat(100))
  await expect(service({ store: sqliteStore(file) }).start()).rejects.toThrow(`SQLite cannot use ${file}`)
})
