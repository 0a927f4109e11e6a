import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, onTestFinished, test } from 'vitest'
import { inbox, leases } from '../../src/stores/tables.js'
import { ownServer } from '../brokers/support.js'
import { freePort, startable, startProxy } from '../rig/index.js'
import { tempFolder } from '../support/cli.js'
import { accounts, migrated, postgres, servers } from './backends.js'
import { startChild } from './child.js'
import { event, publish, retrying, unsent, unsentPayloads } from './helpers.js'

const UNAVAILABLE = { code: 'STORE_UNAVAILABLE' }

/** A database, and a second store that reaches it through a proxy. */
async function behindProxy(backend) {
  const database = await migrated(backend)
  const proxy = await startProxy(database.url)
  const address = backend === postgres ? proxy.address : `${proxy.address}&serverSelectionTimeoutMS=1000`
  const proxied = database.open(address)
  onTestFinished(() => proxy.close())
  await unsent(proxied)
  return { ...database, proxy, proxied }
}

/** A MongoDB that does not end an old transaction by itself. */
async function patientMongo() {
  const setParameter = 'transactionLifetimeLimitSeconds=3600'
  return (await ownServer('mongodb', { wiredTigerCacheSizeGB: 0.25, setParameter })).address
}

const works = (store) => expect.poll(() => unsent(store).then(() => true, String)).toBe(true)

describe.each(servers)('$name under faults', (backend) => {
  test('connections cut while idle, and an outage, fail as unavailable and then mend', async () => {
    const { proxy, proxied } = await behindProxy(backend)
    proxy.cut()
    await works(proxied)
    proxy.down()
    await expect(unsent(proxied)).rejects.toMatchObject(UNAVAILABLE)
    await expect(publish(proxied, event('k'))).rejects.toMatchObject(UNAVAILABLE)
    proxy.restore()
    await works(proxied)
  })

  test("a connection cut in mid-statement is the store's outage, even if the callback swallows the error", async () => {
    const { proxy, proxied, store, write } = await behindProxy(backend)
    const cut = async (id, onError) => {
      await works(proxied)
      const outcome = proxied.transaction(async (tx) => {
        await write(tx, id)
        await proxied.append(tx, [event('k')])
        proxy.dropReplies()
        const sent = proxy.counts.requestBytes
        const second = write(tx, `${id} again`).catch(onError)
        second.catch(() => {})
        await expect.poll(() => proxy.counts.requestBytes).toBeGreaterThan(sent)
        proxy.down()
        await second
      })
      await expect(outcome).rejects.toMatchObject(UNAVAILABLE)
      proxy.restore()
    }
    await cut('a', undefined)
    await cut('b', () => {})
    // What the lost transactions had locked comes free.
    for (const id of 'ab') await retrying(store, (tx) => write(tx, id))
    expect([await store.rows().count(accounts, {}), await unsent(store)]).toEqual([2, []])
  })

  test('a wrong address is named, and its password is not', async () => {
    const { url, open } = await backend.create()
    const wrong = Object.assign(new URL(url), { port: await freePort(), username: 'app', password: 'hunter2' })
    if (backend !== postgres) wrong.searchParams.set('serverSelectionTimeoutMS', '300')
    const error = await open(wrong.href)
      .migrate()
      .catch((error) => error)
    expect(error).toMatchObject({ ...UNAVAILABLE, message: expect.stringContaining(`127.0.0.1:${wrong.port}`) })
    expect(error.message).toContain('ECONNREFUSED')
    expect(error.message).not.toContain('hunter2')
  })

  test('a silent server holds up neither a read nor a transaction for ever', async () => {
    const { proxy, proxied } = await behindProxy(backend)
    proxy.stall()
    const outcomes = await Promise.allSettled([unsent(proxied), publish(proxied, event('k')), unsent(proxied)])
    expect(outcomes).toMatchObject(outcomes.map(() => ({ reason: UNAVAILABLE })))
    proxy.restore()
    await works(proxied)
    await retrying(proxied, (tx) => proxied.append(tx, [event('k')]))
  })

  test("a frozen process's transaction gives way to a successor, and a slow callback's does not", async ({ skip }) => {
    skip(backend !== postgres && !(await startable('mongodb')))
    const database = await migrated(backend, backend === postgres ? undefined : await patientMongo())
    const { store, open } = database
    await store.rows().insert(
      leases,
      ['n', 'slow'].map((name) => ({ name, token: 0, expires_at: 0 })),
    )
    const add = (each, tx, name, token) => each.rows(tx).update(leases, { name }, { add: { token } })
    const successor = open()
    const { child, said } = await startChild('holder', database)
    let slowRival
    await store.transaction(async (tx) => {
      await add(store, tx, 'slow', 1)
      await store.append(tx, [event('s', 'slow')])
      slowRival = retrying(successor, (tx) => add(successor, tx, 'slow', 10))
      await sleep(1000)
      child.kill('SIGSTOP')
      await retrying(successor, (tx) => add(successor, tx, 'n', 1))
      await sleep(1500)
    })
    await slowRival
    child.kill('SIGCONT')
    child.send('go on')
    await expect.poll(() => said.at(-1)).toBe('STORE_UNAVAILABLE')
    expect(await store.rows().find(leases, { where: {}, orderBy: ['name'] })).toMatchObject([
      { token: 1 },
      { token: 11 },
    ])
    expect(await unsentPayloads(store)).toEqual(['slow'])
  })

  test.each([false, true])(
    'with cdc %s, a stop in mid-handler finishes it, and the process exits by itself',
    async (cdc) => {
      const database = await migrated(backend)
      const { exited } = await startChild('stopper', database, join(tempFolder(), 'broker.db'), String(cdc))
      expect(await exited).toEqual([0, null])
      await database.store.changes.remove('shop')
      const handled = await database.store.rows().count(leases, { token: 0 })
      expect(handled).toBeGreaterThan(0)
      expect(await database.store.rows().count(inbox, {})).toBe(handled)
    },
  )
})
