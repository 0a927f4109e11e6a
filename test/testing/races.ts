import { setImmediate } from 'node:timers/promises'
import { all, event, one } from './support.js'

// Unrelated scenarios, each sound or with one mistake that passes when nothing races or fails.

const Signed = event('Signed')
const Posted = event('Posted')
const Priced = event('Priced')
const Opened = event('Opened', 'tickets')
const Closed = event('Closed', 'tickets')

export const races = {
  'a consumer that assumes order across keys': (sound) => async (kit) => {
    const forum = await kit.service({ name: 'forum' })
    const feed = await kit.service({
      name: 'feed',
      sql: 'CREATE TABLE users (id, name); CREATE TABLE posts (id, author)',
      setUp: (service) =>
        service
          .consumer('index')
          .on(Signed, ({ data }, { tx }) => tx.prepare('INSERT INTO users VALUES (?, ?)').run(data.id, data.name))
          .on(Posted, ({ data }, { tx }) => {
            const name = one(tx, 'SELECT name FROM users WHERE id = ?', data.user)
            if (sound && !name) throw new Error('The author is not known yet')
            tx.prepare('INSERT INTO posts VALUES (?, ?)').run(data.id, name ?? null)
          }),
    })
    kit.always('each post has an author', () => !all(feed.db, 'SELECT author FROM posts').includes(null))
    await forum.publish(Signed, { id: 'ann', name: 'Ann' })
    await forum.publish(Posted, { id: 'p1', user: 'ann' })
  },

  'a side effect with no idempotency key': (sound) => async (kit) => {
    const mails = new Set()
    await kit.service({
      name: 'mail',
      setUp: (service) =>
        service.consumer('welcome').on(Signed, async (_, { idempotencyKey }) => {
          await setImmediate()
          mails.add(sound ? idempotencyKey : mails.size)
          kit.note('sends a mail')
        }),
    })
    await kit.publish(Signed, { id: 'ann' })
    await kit.settle()
    if (mails.size !== 1) throw new Error(`${mails.size} mails`)
  },

  'a check made before the transaction': (sound) => async (kit) => {
    const hall = await kit.service({ name: 'hall', sql: 'CREATE TABLE seats (guest)' })
    const isFree = () => one(hall.db, 'SELECT count(*) FROM seats') < 2
    kit.always('no more guests than seats', () => one(hall.db, 'SELECT count(*) FROM seats') <= 2)
    for (const guest of ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h']) {
      hall.request(`seat ${guest}`, async (_, service) => {
        if (!isFree()) return
        await service.transaction((tx) => (!sound || isFree()) && tx.prepare('INSERT INTO seats VALUES (?)').run(guest))
      })
    }
  },

  'a write and its event in two transactions': (sound) => async (kit) => {
    const desk = await kit.service({ name: 'desk', sql: 'CREATE TABLE tickets (id)' })
    kit.atEnd(
      'each ticket is announced',
      () => kit.published(Opened).length === all(desk.db, 'SELECT * FROM tickets').length,
    )
    await desk.request('open a ticket', async (_, service) => {
      await service.transaction(async (tx) => {
        tx.exec("INSERT INTO tickets VALUES ('t1')")
        if (sound) await service.publish(tx, Opened, { id: 't1' })
      })
      if (!sound) await service.transaction((tx) => service.publish(tx, Opened, { id: 't1' }))
    })
  },

  'state kept in memory': (sound) => async (kit) => {
    const stats = await kit.service({
      name: 'stats',
      sql: 'CREATE TABLE open (id); CREATE TABLE solved (id)',
      setUp(service) {
        const open = new Set()
        service
          .consumer('count')
          .on(Opened, ({ data }, { tx }) => open.add(data.id) && tx.prepare('INSERT INTO open VALUES (?)').run(data.id))
          .on(Closed, ({ data }, { tx }) => {
            const wasOpen = sound ? one(tx, 'SELECT 1 FROM open WHERE id = ?', data.id) : open.has(data.id)
            if (wasOpen) tx.prepare('INSERT INTO solved VALUES (?)').run(data.id)
          })
      },
    })
    kit.atEnd('each closed ticket is solved', () => all(stats.db, 'SELECT * FROM solved').length === 2)
    for (const type of [Opened, Closed]) for (const id of ['t1', 't2']) await kit.publish(type, { id })
  },

  'two producers of one key': (sound) => async (kit) => {
    const [shop, admin] = [await kit.service({ name: 'shop' }), await kit.service({ name: 'admin' })]
    const search = await kit.service({
      name: 'search',
      sql: 'CREATE TABLE prices (price, time); INSERT INTO prices VALUES (0, 0)',
      setUp: (service) =>
        service.consumer('prices').on(Priced, ({ data, time }, { tx }) => {
          tx.prepare(`UPDATE prices SET price = ?, time = ? WHERE time < ? OR ${!sound}`).run(data.price, +time, +time)
        }),
    })
    kit.atEnd('the last price stands', () => one(search.db, 'SELECT price FROM prices') === 2)
    await shop.publish(Priced, { id: 'tea', price: 1 })
    await admin.publish(Priced, { id: 'tea', price: 2 })
  },

  'a request that a client repeats': (sound) => async (kit) => {
    const bank = await kit.service({ name: 'bank', sql: `CREATE TABLE payments (id ${sound ? 'UNIQUE' : ''})` })
    kit.always('paid at most once', () => all(bank.db, 'SELECT * FROM payments').length <= 1)
    const pay = (_, service) => service.transaction((tx) => tx.exec("INSERT OR IGNORE INTO payments VALUES ('p1')"))
    await bank.request('pay', pay, { retry: true })
  },

  'a read and a write on either side of an outside call': (sound) => async (kit) => {
    const wallet = await kit.service({
      name: 'wallet',
      sql: 'CREATE TABLE wallet (cents); INSERT INTO wallet VALUES (0); CREATE TABLE deposits (cents)',
      setUp(_, { db }) {
        let queue = Promise.resolve()
        const deposit = async (cents) => {
          const balance = one(db, 'SELECT cents FROM wallet')
          await kit.clock.sleep(20)
          db.exec(`UPDATE wallet SET cents = ${balance + cents}; INSERT INTO deposits VALUES (${cents})`)
        }
        const inTurn = (cents) => {
          queue = queue.then(() => deposit(cents))
          return queue
        }
        return sound ? inTurn : deposit
      },
    })
    kit.always(
      'the balance adds up',
      () => one(wallet.db, 'SELECT (SELECT total(cents) FROM deposits) = cents FROM wallet') === 1,
    )
    await Promise.all([5, 7, 9].map((cents) => wallet.request(`deposit ${cents}`, (deposit) => deposit(cents))))
  },
}
