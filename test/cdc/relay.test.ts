import { setTimeout as sleep } from 'node:timers/promises'
import { SendError } from 'eventseal'
import { describe, expect, onTestFinished, test } from 'vitest'
import { outbox } from '../../src/stores/tables.js'
import { startProxy } from '../rig/index.js'
import { servers } from '../stores/backends.js'
import { startChild } from '../stores/child.js'
import { event, held, publish, range, unsent } from '../stores/helpers.js'
import { messagesOn, publishSteps, Stepped } from '../support/steps.js'
import { cdcWorld, firstDeliveries } from './world.js'

describe.each(servers)('the CDC relay on $name', (backend) => {
  test('sends the published bytes from the log, marks the rows, and emits nothing for its marks or for clean-up', async () => {
    const { relay, onLog, store, broker, logs } = await cdcWorld(backend)
    await relay()
    await onLog()
    const values = ['\u0000', '\ud800', '😀', null, [], { z: 1, a: 2 }, range(40_000).map(Math.sqrt)]
    const events = values.map((value) =>
      event('ké😀', JSON.stringify(value), { headers: '{"tenant":"é"}', time: 1.8e12 }),
    )
    await publish(store, ...events, event('k', '"not ours"', { source: 'other' }))
    await expect.poll(() => unsent(store)).toEqual([])
    await store.rows().remove(outbox, { sent_at: { not: null } })
    await onLog()
    expect(await messagesOn(broker, 'orders')).toMatchObject(
      events.map(({ id, key, payload }, n) => ({
        key,
        value: payload,
        headers: { ce_id: id, ce_keysequence: `${n + 1}`, ce_time: new Date(1.8e12).toISOString(), tenant: 'é' },
      })),
    )
    expect(logs).toEqual([])
  })

  test('switches from polling and back under load, with no gap, repeat or change of order', async () => {
    const { relay, onLog, publisher, sent } = await cdcWorld(backend)
    const counts = { a: 0, b: 0, c: 0 }
    let writing = true
    const writers = Object.keys(counts).map(async (key) => {
      while (writing) await publishSteps(publisher, `${key}${counts[key]++}`).then(() => sleep(2))
    })
    for (const cdc of [true, false, true, false]) {
      const backlogFrom = counts.a
      await expect.poll(() => counts.a).toBeGreaterThan(backlogFrom + 20)
      const running = await relay({ cdc, batchSize: 20 })
      if (cdc) await onLog()
      const sentBefore = (await sent()).length
      await expect.poll(async () => (await sent()).length).toBeGreaterThan(sentBefore + 30)
      await running.stop()
    }
    writing = false
    await Promise.all(writers)
    await (await relay()).drain()
    const steps = await sent()
    for (const [key, count] of Object.entries(counts)) {
      expect(steps.filter((step) => step[0] === key)).toEqual(range(count).map((n) => `${key}${n}`))
    }
  })

  test('an event whose transaction is open while the relay starts is sent', async () => {
    const { relay, onLog, own, publisher, sent } = await cdcWorld(backend)
    const open = await held(own, (tx) => publisher.publish(tx, Stepped, { key: 'a', n: 1 }))
    await relay()
    await publishSteps(publisher, 'b1')
    await expect.poll(sent).toEqual(['b1'])
    await open.commit()
    await onLog()
    expect(await sent()).toEqual(['b1', 'a1'])
  })

  test('after a failed send or a cut connection, it goes on from what the broker has', async () => {
    const { relay, onLog, intercept, publisher, sent, url, open } = await cdcWorld(backend)
    const proxy = await startProxy(url)
    onTestFinished(() => proxy.close())
    const running = await relay({ store: open(proxy.address), batchSize: 2 })
    const faults = [() => Promise.reject(new Error('down')), async () => proxy.cut()]
    for (const [round, fault] of faults.entries()) {
      await onLog()
      let sends = 0
      intercept(async ([{ topic }]) => (topic === 'steps' && ++sends === 2 ? fault() : undefined))
      await publishSteps(
        publisher,
        range(6)
          .map((n) => `a${round * 6 + n}`)
          .join(' '),
      )
      await publisher.drain()
    }
    await onLog()
    expect(firstDeliveries(await sent(), 'a')).toEqual(range(12).map((n) => `a${n}`))
    await expect.poll(async () => (await running.health()).ok).toBe(true)
  })

  test('an event that the broker refuses is parked, and holds only its own key', async () => {
    const { relay, onLog, intercept, publisher, sent } = await cdcWorld(backend)
    const running = await relay()
    await onLog()
    intercept(async (messages) => {
      if (messages.some(({ value }) => value === '{"key":"a","n":1}')) throw new SendError('no', { permanent: true })
    })
    await publishSteps(publisher, 'a1 b1 a2 b2')
    await running.drain()
    expect(await sent()).toEqual(['b1', 'b2'])
    expect((await running.status()).outbox).toMatchObject({ backlog: 0, parked: 1, waiting: 1 })
  })

  test('an unsent row that the log never brings is found in the table, and reported', async () => {
    const { relay, onLog, publisher, sent, store, logs } = await cdcWorld(backend)
    await publishSteps(publisher, 'a1')
    await relay()
    await onLog()
    await store.rows().update(outbox, { key: 'a' }, { set: { sent_at: null } })
    await expect.poll(sent).toEqual(['a1', 'a1'])
    expect(logs).toEqual([expect.stringContaining('Reading the outbox table')])
    await onLog()
  })

  test.each(['SIGKILL', 'SIGSTOP'])(
    'a standby takes over from a relay that gets %s while the broker holds its batch',
    async (signal) => {
      const world = await cdcWorld(backend)
      const { relay, onLog, publisher, sent } = world
      // Or PostgreSQL would take the slot from a frozen process by itself.
      await world.pool?.query(`ALTER DATABASE ${world.name} SET wal_sender_timeout = 0`)
      const { child, said } = await startChild('relay', world, world.brokerFile)
      await onLog()
      await relay()
      child.send('stick')
      await expect.poll(() => said).toContain('stuck')
      await publishSteps(publisher, 'a1 a2')
      await expect.poll(() => said).toContain('holding a batch')
      // Longer than any timer that acknowledges.
      await sleep(1200)
      expect(await sent()).toEqual([])
      child.kill(signal)
      await publishSteps(publisher, 'a3')
      await onLog()
      expect(await sent()).toEqual(['a1', 'a2', 'a3'])
    },
  )
})
