import assert from 'node:assert/strict'
import { test } from 'node:test'
import { simulate } from 'eventseal/testing'
import { addBilling, createInvoicesTable } from '../src/consumer.js'
import { createOrdersTable, placeOrder } from '../src/producer.js'

// The scenario runs 200 times, each with other crashes, duplicates and delays. A failure prints the steps that led to it.
test('every order is billed once, whatever goes wrong', async () => {
  await simulate(async (kit) => {
    const shop = await kit.service({
      name: 'shop',
      setUp(service, { db }) {
        createOrdersTable(db)
        createInvoicesTable(db)
        addBilling(service)
      },
    })

    await Promise.all([
      shop.request('Ann orders', (_, service) => placeOrder(service, { orderId: 'ann-1', total: 4200 })),
      shop.request('Bob orders', (_, service) => placeOrder(service, { orderId: 'bob-1', total: 990 })),
    ])
    await kit.settle()

    const invoices = shop.db.prepare('SELECT order_id AS id, total FROM invoices ORDER BY id').all()
    assert.deepEqual(invoices, shop.db.prepare('SELECT id, total FROM orders ORDER BY id').all())
  })
})
