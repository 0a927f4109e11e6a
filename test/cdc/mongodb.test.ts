import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { startable, startServer } from '../rig/index.js'
import { mongodb } from '../stores/backends.js'
import { publishSteps } from '../support/steps.js'
import { cdcWorld, firstDeliveries } from './world.js'

describe.skipIf(!(await startable('mongodb')))("the CDC relay on MongoDB's change stream", () => {
  let server
  beforeAll(async () => {
    server = await startServer('mongodb', { oplogSize: 1, syncdelay: 1, wiredTigerCacheSizeGB: 0.25 })
  })
  afterAll(() => server.remove())

  test('an event that commits while the stream is being opened comes through it', async () => {
    const { db, relay, publisher, sent, logs, onLog } = await cdcWorld(mongodb, server.address)
    const admin = db.client.db('admin')
    const data = {
      failCommands: ['aggregate'],
      namespace: `${db.databaseName}.eventseal_outbox`,
      blockConnection: true,
      blockTimeMS: 1000,
    }
    const { count } = await admin.command({ configureFailPoint: 'failCommand', mode: { times: 2 }, data })
    await relay()
    await admin.command({ waitForFailPoint: 'failCommand', timesEntered: count + 2, maxTimeMS: 30_000 })
    await new Promise((resolve) => setTimeout(resolve, 400))
    await publishSteps(publisher, 'a1')
    await onLog()
    expect([await sent(), logs]).toEqual([['a1'], []])
  })

  test('when the oplog no longer holds its place, it says so and skips nothing', async () => {
    const { db, relay, publisher, sent, logs, onLog, holdBroker } = await cdcWorld(mongodb, server.address)
    const running = await relay({ batchSize: 1 })
    await onLog()
    const hold = holdBroker(([{ topic }]) => topic === 'steps')
    // Enough to pause the stream, so that the next event is not read before the oplog loses it.
    await publishSteps(publisher, 'a1 a2 a3 a4')
    await hold.reached
    await publishSteps(publisher, 'a5')
    const oplog = db.client.db('local').collection('oplog.rs')
    const [{ ts }] = await oplog.find().sort({ $natural: -1 }).limit(1).toArray()
    const hasRolledOver = async () => {
      await db.collection('filler').insertOne({ text: 'x'.repeat(500_000) })
      return (await oplog.findOne({}, { projection: { ts: 1 } })).ts.greaterThan(ts)
    }
    await expect.poll(hasRolledOver, { interval: 100 }).toBe(true)
    hold.release()
    await running.drain()
    await onLog()
    expect(firstDeliveries(await sent(), 'a')).toEqual(['a1', 'a2', 'a3', 'a4', 'a5'])
    expect(logs).toEqual([expect.stringContaining('oplog')])
  })

  test('it goes on after the server crashes', async () => {
    const { relay, publisher, sent, onLog } = await cdcWorld(mongodb, server.address)
    await relay()
    await onLog()
    await publishSteps(publisher, 'a1')
    await server.kill()
    await server.start()
    await expect.poll(() => publishSteps(publisher, 'b1')).toBeDefined()
    await publishSteps(publisher, 'a2')
    await onLog()
    await publisher.drain()
    expect(firstDeliveries(await sent(), 'a')).toEqual(['a1', 'a2'])
  })
})
