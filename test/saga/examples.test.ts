import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { openBooks } from '../../examples/trips/books.js'
import { Cluster } from '../../examples/trips/cluster.js'
import { settingsFrom } from '../../examples/trips/settings.js'
import { available, sharedServer } from '../rig/index.js'
import { tempFolder } from '../support/cli.js'

async function example(name, ...args) {
  const cwd = fileURLToPath(new URL('../..', import.meta.url))
  const command = ['--import', 'tsx', `examples/${name}/main.ts`, '--json', ...args]
  return JSON.parse((await promisify(execFile)(process.execPath, command, { cwd })).stdout)
}

test('the trips example books, changes and cancels through a crash, and its books add up', async () => {
  const { tour, discrepancies } = await example('trips')
  expect(tour.map(({ status }) => status)).toEqual([200, 200, 422, 422, 202, 200, 202, 409, 202, 200, 200])
  expect(tour.slice(-2).map(({ result }) => result)).toEqual(['approved, 3 on AMS-OPO', 'cancelled, 1 on AMS-LIS'])
  expect(discrepancies).toEqual([])
})

test('the trips API refuses a bad request before it starts a saga', async () => {
  const settings = settingsFrom({}, tempFolder())
  await openBooks(settings, { flights: [], accounts: [] })
  const cluster = new Cluster(settings)
  onTestFinished(() => cluster.stop())
  await cluster.start(['trips'])
  const trip = { tripId: 't-1', userId: 'u-1', flightId: 'f-1', seats: 1 }
  const headers = { 'idempotency-key': '1' }
  for (const request of [
    { method: 'POST', path: '/trips' },
    { method: 'POST', path: '/trips', body: { ...trip, seats: 1.5 } },
    { method: 'POST', path: '/trips', body: { ...trip, userId: undefined } },
    { method: 'POST', path: '/trips', body: { ...trip, userId: 'u\0' } },
    { method: 'POST', path: '/trips', body: { ...trip, note: 'x'.repeat(5000) } },
    { method: 'PUT', path: '/trips/t-1', body: trip },
    { method: 'DELETE', path: '/trips/%00', headers },
    { method: 'GET', path: '/trips/%' },
  ])
    expect(await cluster.request(request), JSON.stringify(request)).toMatchObject({ status: 400 })
  expect(await cluster.request({ method: 'DELETE', path: '/trips/t-1', headers })).toMatchObject({ status: 422 })
})

test('the choreographed orders example refunds the order that is out of stock', async () => {
  expect(await example('orders')).toEqual({
    orders: [
      { id: 'o-1', status: 'paid' },
      { id: 'o-2', status: 'cancelled: payment-failed' },
      { id: 'o-3', status: 'cancelled: out-of-stock' },
    ],
    accounts: [
      { id: 'ada', balance: 7000 },
      { id: 'bob', balance: 500 },
    ],
    stock: [{ id: 'lamp', units: 1 }],
  })
})

const DAMAGE = Object.entries({
  'dual-write': 5,
  'duplicate-delivery': 10,
  'cancel-overwrites-create': 10,
  'dirty-read': 6,
  'lost-update': 9,
  'stale-overwrite': 3,
}).map(([anomaly, without]) => ({ anomaly, without, with: 0 }))

test('each anomaly does damage without its cure, and none with it', async () => {
  expect(await example('anomalies')).toEqual(DAMAGE)
})

test.skipIf(!(await available('redis')))('so it does with Redis as the broker', async () => {
  expect(await example('anomalies', '--redis', await sharedServer('redis'))).toEqual(DAMAGE)
})
