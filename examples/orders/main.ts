import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import Sqlite, { type Database } from 'better-sqlite3'
import { createService, type Service } from 'eventseal'
import { localBroker, sqliteStore } from 'eventseal/sqlite'
import { BILLING_SQL, billing, ORDERS_SQL, orders, WAREHOUSE_SQL, warehouse } from './services.js'

const { json } = parseArgs({ options: { json: { type: 'boolean' } } }).values
const folder = mkdtempSync(join(tmpdir(), 'orders-'))

function open(name: string, sql: string): { db: Database; service: Service<Database> } {
  const db = new Sqlite(join(folder, `${name}.db`)).exec(sql)
  return {
    db,
    service: createService({ name, store: sqliteStore(db), broker: localBroker(join(folder, 'broker.db')) }),
  }
}

const shop = open('orders', ORDERS_SQL)
const bank = open('billing', `${BILLING_SQL}; INSERT INTO accounts VALUES ('ada', 10000), ('bob', 500)`)
const depot = open('warehouse', `${WAREHOUSE_SQL}; INSERT INTO stock VALUES ('lamp', 3)`)
const place = orders(shop.service)
billing(bank.service)
warehouse(depot.service)

const all = [shop, bank, depot]
try {
  for (const { service } of all) await service.start()
  for (const [orderId, customerId, quantity] of [
    ['o-1', 'ada', 2],
    ['o-2', 'bob', 1],
    ['o-3', 'ada', 2],
  ] as const) {
    const unitPrice = { amount: 1500, currency: 'EUR' }
    const total = { ...unitPrice, amount: quantity * unitPrice.amount }
    await place({ orderId, customerId, total, lines: [{ productId: 'lamp', quantity, unitPrice }] })
    // With no orchestrator, nobody can say that the flow is over. These are the services in the order that it can reach them.
    for (const { service } of [...all, bank, shop]) await service.drain()
  }

  const tables = {
    orders: shop.db.prepare('SELECT * FROM orders').all(),
    accounts: bank.db.prepare('SELECT * FROM accounts').all(),
    stock: depot.db.prepare('SELECT * FROM stock').all(),
  }
  if (json) console.log(JSON.stringify(tables, null, 2))
  else {
    console.log('Three lamps cost 1500 each. Ada has 10000 and orders two, twice. Bob has 500 and orders one.')
    for (const rows of Object.values(tables)) console.table(rows)
    console.log("Ada's second order was charged, found out of stock, and refunded.")
  }
} finally {
  for (const { db, service } of all) await service.stop().finally(() => db.close())
  rmSync(folder, { recursive: true })
}
