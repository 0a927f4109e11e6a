import { fork } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import type { Database } from 'better-sqlite3'
import type { Broker } from 'eventseal'
import { OrderCreated } from '../../generated/index.js'
import { SHOP_SQL, saveOrder } from './shop.js'
import { type Anomaly, ids } from './stage.js'

const BILLING_SQL = 'CREATE TABLE invoices (order_id TEXT NOT NULL)'

function invoice(db: Database, { orderId }: OrderCreated): void {
  db.prepare('INSERT INTO invoices VALUES (?)').run(orderId)
}

/** The shop dies between its commit and its publish. */
export const dualWrite: Anomaly = {
  name: 'dual-write',
  damage: 'orders that were never invoiced',
  cure: 'outbox',
  usesRedis: true,
  async run(stage, isCured) {
    const child = fork(fileURLToPath(new URL('./crashing-shop.ts', import.meta.url)), {
      execArgv: ['--import', 'tsx'],
      env: { ...process.env, SCENE: JSON.stringify({ place: stage.place, isCured }) },
    })
    if ((await once(child, 'exit'))[0] === 1 && process.platform !== 'win32')
      throw new Error('The shop failed too early')

    const shop = stage.actor('shop', SHOP_SQL)
    const billing = stage.actor('billing', BILLING_SQL)
    billing.service.consumer('invoices').on(OrderCreated, ({ data }, { tx }) => invoice(tx, data))
    for (const { service } of [shop, billing]) await service.start().then(() => service.drain())
    return shop.count('SELECT count(*) FROM orders') - billing.count('SELECT count(DISTINCT order_id) FROM invoices')
  },
}

/** The broker takes the first batch, and its acknowledgement is lost on the way back. */
function losingOneAcknowledgement(broker: Broker): Broker {
  const send = broker.send.bind(broker)
  broker.send = async (messages) => {
    await send(messages)
    broker.send = send
    throw new Error('The connection was reset')
  }
  return broker
}

/** The relay cannot know that its batch arrived, so it sends it again. */
export const duplicateDelivery: Anomaly = {
  name: 'duplicate-delivery',
  damage: 'invoices too many',
  cure: 'inbox',
  usesRedis: true,
  async run(stage, isCured) {
    const shop = stage.actor('shop', SHOP_SQL, losingOneAcknowledgement(stage.broker()))
    await shop.service.start()
    await shop.service.transaction(async (tx) => {
      for (const orderId of ids('o', 10)) await shop.service.publish(tx, OrderCreated, saveOrder(tx, orderId))
    })
    await shop.service.drain()

    const broker = stage.broker()
    const billing = stage.actor('billing', BILLING_SQL, broker)
    if (isCured) {
      billing.service.consumer('invoices').on(OrderCreated, ({ data }, { tx }) => invoice(tx, data))
      await billing.service.start()
      await billing.service.drain()
    } else {
      await readAll(broker, (event) => invoice(billing.db, event))
    }
    return billing.count('SELECT count(*) FROM invoices') - shop.count('SELECT count(*) FROM orders')
  },
}

/** A consumer with no inbox, which handles whatever the broker delivers. */
async function readAll(broker: Broker, handle: (event: OrderCreated) => void): Promise<void> {
  const topics = [OrderCreated.topic]
  const subscription = broker.subscribe({
    group: 'billing',
    topics,
    async onBatch(deliveries) {
      for (const { value } of deliveries) handle(JSON.parse(Buffer.from(value ?? '').toString()))
    },
    onHealth() {},
    onLoss() {},
  })
  try {
    while ((await broker.lag('billing', topics)) > 0) await setTimeout(20)
  } finally {
    await subscription.stop()
  }
}
