import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createKit } from 'eventseal/testing'
import { OrderCreated } from '../generated/index.js'
import { addBilling, createInvoicesTable } from '../src/consumer.js'

test('an order is billed once, however often its event is delivered', async () => {
  const kit = createKit()
  const billing = await kit.service({
    name: 'billing',
    setUp(service, { db }) {
      createInvoicesTable(db)
      addBilling(service)
    },
  })

  await kit.publish(OrderCreated, kit.sample(OrderCreated, { total: 4200 }))
  await kit.settle()
  await kit.redeliver()

  assert.deepEqual(billing.db.prepare('SELECT total FROM invoices').all(), [{ total: 4200 }])
  assert.deepEqual(await kit.parked(), [])
})
