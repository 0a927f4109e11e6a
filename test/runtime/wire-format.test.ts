import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { OrderCancelled } from '../../generated/index.js'
import { systemEnvironment } from '../../src/support/environment.js'
import { freshWorld } from '../support/runtime.js'
import { messagesOn } from '../support/steps.js'

const read = (path) => readFileSync(new URL(path, import.meta.url), 'utf8')
const stored = JSON.parse(read('../fixtures/wire/v1.json'))
const data = { orderId: 'o-1042', reason: 'out-of-stock' }
const time = new Date(stored.headers.ce_time)

test('an event in version 1 of the wire format is read whole', async () => {
  const { service, broker } = await freshWorld('sqlite')
  const [shop, seen] = [service(), []]
  shop.consumer('billing').on(OrderCancelled, (event) => seen.push(event))
  await broker.send([{ topic: 'orders', ...stored }])
  await shop.start()
  await shop.drain()
  expect(seen).toMatchObject([{ data, id: stored.headers.ce_id, source: 'orders', key: 'o-1042', sequence: 3, time }])
})

test('what is written is that format, as the manual shows it', async () => {
  const { service, broker } = await freshWorld('sqlite')
  const environment = { ...systemEnvironment, now: () => time.getTime(), newId: () => stored.headers.ce_id }
  const orders = service({ name: 'orders', environment })
  for (let n = 0; n < 3; n++) await orders.transaction((tx) => orders.publish(tx, OrderCancelled, data))
  await orders.start()
  await orders.drain()
  const { key, value, headers } = (await messagesOn(broker, 'orders'))[2]
  expect({ key, value, headers }).toEqual(stored)
  expect(JSON.parse(/```json\n([^`]*)/.exec(read('../../docs/formats.md'))[1])).toEqual(stored)
})
