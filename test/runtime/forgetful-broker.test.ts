import { setTimeout as sleep } from 'node:timers/promises'
import { SendError } from 'eventseal'
import { describe, expect, test } from 'vitest'
import { leases, outbox } from '../../src/stores/tables.js'
import { systemEnvironment } from '../../src/support/environment.js'
import { open, ownServer, redisClient } from '../brokers/support.js'
import { startable } from '../rig/index.js'
import { gate, range } from '../stores/helpers.js'
import { freshWorld, onEachStore } from '../support/runtime.js'
import { effectsIn, publishSteps, Stepped, stepsOn } from '../support/steps.js'

const SETTINGS = { appendonly: 'no', 'repl-diskless-sync-delay': 0 }

/** A Redis with no append-only file. After `crash` it has only what it had at the last `snapshot`. */
async function forgetfulWorld(kind) {
  const server = await ownServer('redis', SETTINGS)
  const world = await freshWorld(kind)
  const connect = () => open('redis', server.address, { shards: 1 })
  const refusals = new Map()
  const publisher = world.service({ broker: connect(), relay: false })
  return {
    ...world,
    server,
    publisher,
    /** The steps that the broker refuses, each with whether for good. */
    refusals,
    sent: () => stepsOn(connect()),
    warnings: () => world.logs.map(({ message }) => message).filter((message) => message.startsWith('The broker')),
    async relay({ wrap = (_) => ({}), ...options } = {}) {
      const broker = connect()
      const send = async (messages, receipt) => {
        const steps = messages.map(({ key, value }) => key + JSON.parse(value).n)
        const refused = steps.find((step) => refusals.has(step))
        if (refused) throw new SendError(`no ${refused}`, { permanent: refusals.get(refused) })
        await broker.send(messages, receipt)
      }
      const service = world.service({ broker: { ...broker, send, ...wrap(broker) }, ...options })
      await service.start()
      return service
    },
    consumer: () => world.service({ name: 'billing', broker: connect() }),
    async publish(steps) {
      await publishSteps(publisher, steps)
      await expect.poll(() => world.store.rows().count(outbox, { sent_at: null })).toBe(0)
    },
    async snapshot() {
      const client = redisClient(server.address)
      await client.save()
      client.disconnect()
    },
    async crash() {
      await server.kill()
      await server.start()
    },
  }
}

const firsts = (steps, key) => [...new Set(steps)].filter((step) => step[0] === key)
const clockAhead = (ms) => ({ ...systemEnvironment, now: () => Date.now() + ms })

describe.skipIf(!(await startable('redis')))('when Redis loses what it has acknowledged', () => {
  onEachStore('the relay sends it again', (kind) => {
    test.each(kind === 'sqlite' ? [false] : [false, true])(
      'with or without a new event to prompt it (cdc: %s)',
      async (cdc) => {
        const { relay, publish, snapshot, crash, sent, warnings } = await forgetfulWorld(kind)
        const first = await relay({ relay: { cdc } })
        await publish('a1 b1')
        await first.stop()
        await relay({ relay: { cdc } })
        await publish('a2')
        await snapshot()
        // Spread out, so that PostgreSQL's reads have moved past them.
        for (const step of ['a3', 'b2', 'a4']) await publish(step).then(() => sleep(150))
        await crash()
        await publish('a5')
        await expect.poll(async () => firsts(await sent(), 'a')).toHaveLength(5)
        await crash()
        await expect.poll(async () => firsts(await sent(), 'a')).toEqual(['a1', 'a2', 'a3', 'a4', 'a5'])
        const steps = await sent()
        expect([firsts(steps, 'b'), steps.filter((step) => step.endsWith('1'))]).toEqual([
          ['b1', 'b2'],
          ['a1', 'b1'],
        ])
        expect(warnings()).toContainEqual(expect.stringMatching(/sent since 2\d+-.*Sending \d events again/))
      },
    )

    test('ahead of later events, and a consumer applies each once', async () => {
      const { relay, crash, consumer, store, sent } = await forgetfulWorld(kind)
      const effects = await effectsIn(store)
      const billing = consumer()
      billing.consumer('steps').on(Stepped, effects.record)
      await billing.start()
      const running = await relay({ relay: { pollMs: 60_000 } })
      await publishSteps(running, 'a1 a2')
      await expect.poll(effects.all).toEqual(['a1', 'a2'])
      await billing.stop()
      await publishSteps(running, 'a3')
      await running.drain()
      await crash()
      await publishSteps(running, 'a4')
      await expect.poll(sent).toEqual(['a1', 'a2', 'a3', 'a4'])
      const restarted = consumer()
      restarted.consumer('steps').on(Stepped, effects.record)
      await restarted.start()
      await restarted.drain()
      expect(await effects.all()).toEqual(['a1', 'a2', 'a3', 'a4'])
    })

    test('around a parked event: what came before it, not what waits behind it, nor what was discarded', async () => {
      const { relay, publish, crash, sent, refusals } = await forgetfulWorld(kind)
      const running = await relay()
      await publish('a1')
      refusals.set('a2', true).set('b1', true)
      await publish('a2 a3 b1 b2')
      const { id } = (await running.parked.list()).find(({ key }) => key === 'b')
      await running.parked.discard(id)
      refusals.delete('b1')
      await expect.poll(sent).toEqual(['a1', 'b2'])
      await crash()
      await expect.poll(async () => (await sent()).sort()).toEqual(['a1', 'b2'])
      await running.drain()
      expect(await running.parked.list()).toMatchObject([{ key: 'a', waiting: 1 }])
    })
  })

  test('a failover to a replica that is behind is made up for, though no connection breaks', async () => {
    const { relay, sent, server } = await forgetfulWorld('sqlite')
    const spare = await ownServer('redis', SETTINGS)
    const copy = async (from, to) => {
      const client = redisClient(to.address)
      await client.replicaof('127.0.0.1', new URL(from.address).port)
      await expect.poll(() => client.info('replication')).toContain('master_link_status:up')
      await client.replicaof('NO', 'ONE')
    }
    const running = await relay({ relay: { pollMs: 60_000 } })
    await publishSteps(running, 'a1')
    await running.drain()
    await copy(server, spare)
    await publishSteps(running, 'a2 a3')
    await running.drain()
    await copy(spare, server)
    await publishSteps(running, 'a4')
    await expect.poll(async () => firsts(await sent(), 'a')).toEqual(['a1', 'a2', 'a3', 'a4'])
  })

  test('an event that was replayed after the snapshot is sent again, though it was parked before', async () => {
    const { relay, publish, snapshot, crash, sent, refusals } = await forgetfulWorld('sqlite')
    const first = await relay()
    refusals.set('a1', true)
    await publish('a1')
    await first.stop()
    await snapshot()
    refusals.clear()
    const second = await relay()
    await second.parked.replay({ all: true })
    await expect.poll(sent).toEqual(['a1'])
    await crash()
    await expect.poll(sent).toEqual(['a1'])
  })

  test('a held event that falls due does not overtake the lost ones of its key', async () => {
    const { relay, publish, crash, sent, refusals, publisher } = await forgetfulWorld('sqlite')
    const first = await relay()
    await publish('a1 a2')
    refusals.set('a3', true)
    await publish('a3')
    await first.stop()
    await crash()
    refusals.clear()
    await publisher.parked.replay({ all: true })
    await relay({ relay: { batchSize: 1 } })
    await expect.poll(sent).toEqual(['a1', 'a2', 'a3'])
  })

  test('a relay whose clock is behind that of the last one still has its events sent again', async () => {
    const { relay, publish, snapshot, crash, sent } = await forgetfulWorld('sqlite')
    const ahead = await relay({ environment: clockAhead(3_600_000) })
    await publish('a1')
    await ahead.stop()
    await snapshot()
    await relay()
    await publish('a2')
    await crash()
    await expect.poll(sent).toEqual(['a1', 'a2'])
  })

  /** Each makes a relay call `freeze` once it has an event. */
  const freezes = {
    'in a send': (_, freeze) => ({ send: freeze }),
    'on its way to the receipt': (broker, freeze) => ({
      async openReceipt(id) {
        const receipt = await broker.openReceipt(id)
        const keep = receipt.keep.bind(receipt)
        let first
        receipt.keep = async (before) => {
          first ??= before
          if (before > first) await freeze()
          await keep(before)
        }
        return receipt
      },
    }),
  }
  test.each(Object.keys(freezes))('a relay that froze %s cannot vouch for what its successor sent', async (where) => {
    const { relay, publish, publisher, snapshot, crash, sent, store } = await forgetfulWorld('sqlite')
    const [reached, woken] = [gate(), gate()]
    const frozen = await relay({
      environment: clockAhead(3_600_000),
      relay: { leaseMs: 3_600_000 },
      wrap: (broker) => freezes[where](broker, () => Promise.resolve(reached.open()).then(() => woken.opened)),
    })
    // Its mark must be well past the time that the receipt began with.
    await sleep(50)
    await publishSteps(publisher, 'a1')
    await reached.opened
    await snapshot()
    await store.rows().update(leases, { name: 'relay shop' }, { set: { expires_at: 0 } })
    const successor = await relay()
    await publish('a2')
    await successor.stop()
    await crash()
    woken.open()
    await frozen.stop()
    await relay()
    await expect.poll(async () => firsts(await sent(), 'a')).toEqual(['a1', 'a2'])
  })

  test('no event is blamed for a receipt that keeps going missing', async () => {
    const { relay, publish, sent } = await forgetfulWorld('sqlite')
    let losses = 3
    let id
    const wrap = (broker) => ({
      async send(messages, receipt) {
        if (losses-- > 0) await broker.openReceipt(id)
        await broker.send(messages, receipt)
      },
      openReceipt(given) {
        id = given
        return broker.openReceipt(id)
      },
    })
    await relay({ wrap })
    await publish('a1')
    // An event that was blamed would be marked, and wait in a lane.
    expect(await sent()).toEqual(['a1'])
  })

  test('rows that were marked over many hours are all sent again, in order', async () => {
    const { relay, publish, crash, sent, store } = await forgetfulWorld('sqlite')
    const first = await relay()
    const steps = range(300).map((n) => `a${n}`)
    await publish(steps.join(' '))
    await first.stop()
    for (const position of range(301)) {
      await store.rows().update(outbox, { position }, { add: { sent_at: -((300 - position) ** 3) } })
    }
    await crash()
    await relay()
    await expect.poll(sent).toEqual(steps)
  })

  test('a loss that clean-up has made final is reported', async () => {
    const { relay, publish, crash, store, warnings } = await forgetfulWorld('sqlite')
    const first = await relay()
    await publish('a1')
    await first.stop()
    await store.rows().remove(outbox, { source: 'shop' })
    await crash()
    await relay()
    await expect.poll(warnings).toEqual([expect.stringMatching(/everything.*0 events.*clean-up has removed/)])
  })

  test('nothing is repeated after a clean stop, after a move from another broker, or by a namesake', async () => {
    const { relay, publish, sent, service, warnings, publisher } = await forgetfulWorld('sqlite')
    const elsewhere = service()
    await elsewhere.start()
    await publish('x1')
    await elsewhere.stop()
    const namesake = await relay({ store: (await freshWorld('sqlite')).store })
    for (const n of range(3)) {
      const running = await relay()
      await publish(`a${n}`)
      await publishSteps(namesake, `b${n}`)
      await namesake.drain()
      await running.stop()
    }
    await publisher.drain()
    expect([await sent(), warnings()]).toEqual([['a0', 'b0', 'a1', 'b1', 'a2', 'b2'], []])
  })
})
