import { join } from 'node:path'
import { createService } from 'eventseal'
import { localBroker, sqliteStore } from 'eventseal/sqlite'
import { expect, onTestFinished, test } from 'vitest'
import { documentOf } from '../schema/support.js'
import { tempFolder } from '../support/cli.js'
import { codeOf, importCode } from './support.js'

async function setUp() {
  const at = { type: 'string', format: 'date-time' }
  const payload = { type: 'object', properties: { at, n: { type: 'number' }, extra: { type: 'object' } } }
  const generated = await importCode(codeOf({ 'a.json': documentOf({ Noted: { payload }, URLChanged: { payload } }) }))
  const folder = tempFolder()
  const service = createService({
    name: 'notes',
    store: sqliteStore(join(folder, 'a.db')),
    broker: localBroker(join(folder, 'b.db')),
  })
  onTestFinished(() => service.stop())
  return { service, ...generated }
}

test('what a generated producer publishes reaches the handler of a generated consumer, as it was validated', async () => {
  const { service, ordersProducer, ordersConsumer } = await setUp()
  class Handlers {
    seen = []
    urlChanged(event) {
      this.seen.push(event.data)
    }
  }
  const handlers = new Handlers()
  ordersConsumer(service, 'reader', handlers)
  await service.start()

  const orders = ordersProducer(service)
  const data = Object.freeze({ at: new Date(0), n: undefined })
  await service.transaction(async (tx) => {
    await orders.noted(tx, {})
    await orders.urlChanged(tx, data)
  })
  await expect.poll(() => handlers.seen).toEqual([{ at: '1970-01-01T00:00:00.000Z' }])

  for (const lossy of [{ extra: new Map([[1, 2]]) }, { extra: new Date(0) }, { n: Number.NaN }, { n: 1n }]) {
    await expect(service.transaction((tx) => orders.noted(tx, lossy))).rejects.toMatchObject({
      code: 'PAYLOAD_INVALID',
    })
  }
})

test('a consumer with a misspelt handler, or none, is refused', async () => {
  const { service, ordersConsumer } = await setUp()
  expect(() => ordersConsumer(service, 'reader', { notd() {} })).toThrow(/Did you mean noted/)
  expect(() => ordersConsumer(service, 'reader', {})).toThrow(/no handler/)
})
