import { closeSync, openSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished } from 'vitest'
import { discrepancies, openBooks, readBooks } from '../../examples/trips/books.js'
import { Cluster } from '../../examples/trips/cluster.js'
import { openDatabase } from '../../examples/trips/connect.js'
import { FARE } from '../../examples/trips/services/trip-sagas.js'
import { SERVICES, settingsFrom } from '../../examples/trips/settings.js'
import { sagas as sagasTable } from '../../src/stores/saga-tables.js'
import { tempFolder } from '../support/cli.js'

const SAGAS = 2000
const CLIENTS = 24
const TIMEOUT_MS = 3000
const KILLS = [...SERVICES, ...SERVICES]

const stock = {
  flights: Array.from({ length: 8 }, (_, n) => ({ id: `f-${n}`, free: 30 })),
  accounts: Array.from({ length: 50 }, (_, n) => ({ id: `u-${n}`, balance: (1 + (n % 12)) * FARE })),
}

function seeded(seed) {
  let state = seed
  return (below) => {
    state = (state * 48_271) % 2_147_483_647
    return state % below
  }
}

/** Each client books trips, and changes and cancels its own and others', often before they are made. */
export async function race(env) {
  const folder = tempFolder()
  const settings = settingsFrom({ ...env, TRIPS_TIMEOUT_MS: String(TIMEOUT_MS) }, folder)
  await openBooks(settings, stock)
  const log = openSync(join(folder, 'services.log'), 'a')
  const cluster = new Cluster(settings, log)
  const databases = await Promise.all(SERVICES.map((name) => openDatabase(settings.stores[name])))
  onTestFinished(async () => {
    await Promise.all(SERVICES.map((name) => cluster.kill(name)))
    await Promise.all(databases.map((database) => database.close()))
    closeSync(log)
  })
  await cluster.start()

  const random = seeded(5)
  const started = new Set()
  const tripIds = []
  const approved = new Set()
  const seen = { rejectedAtOnce: 0, versions: 0, pending: [] }
  let requests = 0
  let isOver = false

  const untilAnswered = async (request) => {
    while (!isOver) {
      const response = await cluster.request(request).catch(() => undefined)
      if (response && response.status < 500) return response
      await sleep(100)
    }
    throw new Error('The race is over')
  }
  const nextRequest = () => {
    const body = { flightId: `f-${random(8)}`, seats: 1 + random(3) }
    const headers = { 'idempotency-key': `r-${++requests}` }
    const choice = tripIds.length === 0 ? 0 : random(10)
    if (choice < 4) {
      tripIds.push(`t-${requests}`)
      return { method: 'POST', path: '/trips', body: { ...body, tripId: tripIds.at(-1), userId: `u-${random(50)}` } }
    }
    const among = random(3) > 0 && approved.size > 0 ? [...approved] : tripIds.slice(-8)
    const path = `/trips/${among[random(among.length)]}`
    return choice < 8 ? { method: 'PUT', path, body, headers } : { method: 'DELETE', path, headers }
  }
  const client = async () => {
    while (started.size < SAGAS) {
      const request = nextRequest()
      const atOnce = { ...request, headers: { ...request.headers, prefer: 'respond-async' } }
      const copies = random(5) === 0 ? [atOnce, atOnce] : [atOnce]
      const answers = await Promise.all(copies.map(untilAnswered))
      const accepted = answers.find(({ status }) => status === 202)
      if (!accepted) seen.rejectedAtOnce++
      else started.add(accepted.body.saga)
      if (!accepted || random(3) > 0) continue
      const { status } = await untilAnswered(request)
      if (status === 200 && request.method === 'POST') approved.add(request.body.tripId)
      if (request.method === 'DELETE') approved.delete(request.path.slice('/trips/'.length))
    }
  }
  // A version is pending until the saga that made it has completed.
  const reader = async () => {
    for (; started.size < SAGAS; await sleep(10)) {
      const among = random(2) === 0 ? [...approved] : tripIds.slice(-20)
      const trip = await untilAnswered({ method: 'GET', path: `/trips/${among[random(among.length || 1)]}` })
      if (trip.status !== 200) continue
      seen.versions++
      if (trip.body.status === 'approved') approved.add(trip.body.id)
      const maker = await untilAnswered({ method: 'GET', path: `/sagas/${trip.body.madeBy}` })
      if (maker.body.state !== 'completed') seen.pending.push(trip.body)
    }
  }
  const killer = async () => {
    for (const [n, name] of KILLS.entries()) {
      while (started.size < (SAGAS * (n + 1)) / (KILLS.length + 1) && !isOver) await sleep(20)
      if (isOver) return
      await cluster.kill(name)
      if (n < SERVICES.length) await sleep(TIMEOUT_MS)
      if (!isOver) await cluster.start([name])
    }
  }
  onTestFinished(() => {
    isOver = true
  })
  await Promise.all([...Array.from({ length: CLIENTS }, client), reader(), killer()])

  const [trips] = databases
  const unfinished = async () => {
    const found = await trips.store.rows().find(sagasTable, { where: { ended_at: null }, limit: 5 })
    return found.map(({ saga, state, progress }) => `${saga} ${state} ${progress}`)
  }
  await expect.poll(unfinished, { timeout: 240_000, interval: 250 }).toEqual([])
  const sagas = (await trips.all('eventseal_sagas')).map((row) => ({ ...row, ...JSON.parse(row.progress) }))
  const books = await readBooks(settings)

  expect(new Set(sagas.map(({ id }) => id))).toEqual(started)
  expect(discrepancies(stock, books)).toEqual([])
  expect(seen.pending).toEqual([])
  const cancelled = sagas.filter(({ saga, state }) => saga === 'cancel-trip' && state === 'completed')
  expect(cancelled.map(({ input }) => JSON.parse(input).tripId).sort()).toEqual(
    books.trips.flatMap(({ id, status }) => (status === 'cancelled' ? id : [])).sort(),
  )
  for (const table of ['eventseal_saga_locks', 'eventseal_saga_waiters', 'eventseal_pending_versions'])
    expect(await trips.all(table)).toEqual([])
  for (const database of databases) await expect.poll(() => database.all('eventseal_lanes')).toEqual([])

  // The race is worth something only if all of these happened in it.
  const count = (test) => sagas.filter(test).length
  const happened = {
    ...Object.fromEntries(
      ['create-trip', 'change-trip', 'cancel-trip'].map((name) => [
        name,
        count(({ saga, state }) => saga === name && state === 'completed'),
      ]),
    ),
    noSeats: count(({ failure }) => failure?.refusal === 'SeatsUnavailable'),
    noMoney: count(({ failure }) => failure?.refusal === 'ChargeDeclined'),
    timedOut: count(({ failure }) => failure?.reason === 'timed-out'),
    queued: count(({ history }) => history.some(([, happening]) => happening === 'got its locks')),
    rejectedAtOnce: seen.rejectedAtOnce,
    versionsRead: seen.versions,
  }
  console.info(`${sagas.length} sagas:`, JSON.stringify(happened))
  expect(Object.keys(happened).filter((name) => happened[name] === 0)).toEqual([])
}

export const RACE_MS = 480_000
export const TITLE = '2,000 racing sagas leave money and seats exact, through SIGKILL of every service'
