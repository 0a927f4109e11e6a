import { spawnSync } from 'node:child_process'
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import Database from 'better-sqlite3'
import { run } from '../../cli/run.js'
import { serviceIn } from './services.js'

const ORDERS = 20
const root = fileURLToPath(new URL('../..', import.meta.url))
const folder = mkdtempSync(join(tmpdir(), 'eventseal-story-'))

let chapters = 0
function chapter(title: string): void {
  console.log(`\n${++chapters}. ${title}\n`)
}

function expectSame(what: string, actual: unknown, expected: unknown): void {
  const same = actual === expected
  console.log(`   ${same ? 'ok   ' : 'WRONG'} ${what}: ${actual}${same ? '' : `, and not ${expected}`}`)
  if (!same) process.exitCode = 1
}

async function eventseal(cwd: string, command: string, expectedCode: number): Promise<void> {
  console.log(`   $ eventseal ${command}`)
  const indented = { write: (text: string) => process.stdout.write(text.replace(/^(?=.)/gm, '   ')) }
  const code = await run(command.split(' '), { cwd, env: process.env, stdout: indented, stderr: indented })
  expectSame('exit code', code, expectedCode)
}

/** Checks the project's contracts against a copy in which OrderCreated has this field. */
async function checkWithField(name: string, schema: object, expectedCode: number): Promise<void> {
  cpSync(join(root, 'schemas'), join(folder, 'schemas'), { recursive: true })
  const file = join(folder, 'schemas/orders/order-created.json')
  const payload = JSON.parse(readFileSync(file, 'utf8'))
  payload.properties[name] = schema
  writeFileSync(file, JSON.stringify(payload, null, 2))
  await eventseal(folder, 'check', expectedCode)
}

function count(database: string, query: string): unknown {
  const db = new Database(join(folder, `${database}.db`))
  try {
    return db.prepare(`SELECT ${query}`).pluck().get()
  } finally {
    db.close()
  }
}

const orders = serviceIn(folder, 'orders')
const billing = serviceIn(folder, 'billing')
const unsent = 'count(*) FROM eventseal_outbox WHERE sent_at IS NULL'
const onBroker = 'count(*) FROM eventseal_log'

try {
  chapter('Generate typed code from the contracts in schemas/')
  await eventseal(root, 'generate --out generated', 0)
  const { ordersConsumer, ordersProducer } = await import('../../generated/index.js')

  chapter('The gate passes a new optional field')
  await checkWithField('couponCode', { type: 'string' }, 0)

  chapter('The gate rejects a retyped field, with a counter-example')
  await checkWithField('customerId', { type: 'integer' }, 1)

  chapter(`Save ${ORDERS} orders, each in one transaction with its event. One more rolls back`)
  await orders.migrate()
  await orders.transaction((tx) => tx.exec('CREATE TABLE orders (id TEXT, total INTEGER)'))
  const declined = new Error('The card was declined')
  for (let n = 0; n <= ORDERS; n++) {
    const total = { amount: 1000 + n, currency: 'EUR' }
    const lines = [{ productId: 'tea', quantity: 1, unitPrice: total }]
    const saving = orders.transaction(async (tx) => {
      tx.prepare('INSERT INTO orders VALUES (?, ?)').run(`o-${n}`, total.amount)
      await ordersProducer(orders).orderCreated(tx, { orderId: `o-${n}`, customerId: 'c-1', total, lines })
      if (n === 7) throw declined
    })
    await saving.catch((error) => error === declined || Promise.reject(error))
  }
  expectSame('orders saved', count('orders', 'count(*) FROM orders'), ORDERS)
  expectSame('events in the outbox', count('orders', unsent), ORDERS)

  chapter('Kill the relay after it sends the events, and before it marks them as sent')
  const relay = fileURLToPath(new URL('doomed-relay.ts', import.meta.url))
  const { signal } = spawnSync(process.execPath, [...process.execArgv, relay, folder], {
    stdio: 'inherit',
    timeout: 60_000,
  })
  if (process.platform !== 'win32') expectSame('the relay died of', signal, 'SIGKILL')
  expectSame('messages on the broker', count('broker', onBroker), ORDERS)
  expectSame('events still unsent in the outbox', count('orders', unsent), ORDERS)

  chapter('A new relay takes over, and sends them again')
  await orders.start()
  await orders.drain()
  expectSame('messages on the broker', count('broker', onBroker), 2 * ORDERS)
  expectSame('events still unsent in the outbox', count('orders', unsent), 0)

  chapter('Billing gets every order twice, and applies each once')
  await billing.transaction((tx) => tx.exec('CREATE TABLE invoices (order_id TEXT, total INTEGER)'))
  ordersConsumer(billing, 'invoices', {
    orderCreated({ data }, { tx }) {
      tx.prepare('INSERT INTO invoices VALUES (?, ?)').run(data.orderId, data.total.amount)
    },
  })
  await billing.start()
  await billing.drain()
  expectSame('invoices', count('billing', 'count(*) FROM invoices'), ORDERS)
  expectSame('orders invoiced', count('billing', 'count(DISTINCT order_id) FROM invoices'), ORDERS)
  expectSame('cents invoiced', count('billing', 'sum(total) FROM invoices'), count('orders', 'sum(total) FROM orders'))
  console.log(process.exitCode ? '\nSomething did not add up.' : '\nNone lost, none applied twice.')
} finally {
  await Promise.all([orders.stop(), billing.stop()])
  rmSync(folder, { recursive: true, force: true })
}
