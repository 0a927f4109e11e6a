import { expect, onTestFinished } from 'vitest'
import { openDatabase } from '../../examples/trips/connect.js'
import {
  ChargeAccepted,
  ChargeDeclined,
  ChargePayment,
  ReleaseSeats,
  ReserveSeats,
  SeatsReleased,
  SeatsReserved,
  SeatsUnavailable,
} from '../../generated/index.js'
import { defineSaga } from '../../src/index.js'
import { systemEnvironment } from '../../src/support/environment.js'
import { freshWorld, type StoreKind } from '../support/runtime.js'

export const MINUTE = 60_000

const effects = { name: 'effects', primaryKey: ['id'] }

/** A database and broker whose services share a clock that a test can move, with a table that records what committed. */
export async function sagaWorld(kind: StoreKind) {
  const world = await freshWorld(kind)
  const database = await openDatabase(world.database.address)
  onTestFinished(async () => void (await database.close()))
  await database.create('effects', 'CREATE TABLE effects (id INTEGER PRIMARY KEY, what TEXT)')
  let offsetMs = 0
  let written = 0
  const environment = { ...systemEnvironment, now: () => Date.now() + offsetMs }

  return {
    ...world,
    environment,
    all: database.all,
    async table(name, columns, rows = []) {
      await database.create(name, `CREATE TABLE ${name} (id TEXT PRIMARY KEY, ${columns})`)
      await world.store.rows().insert({ name, primaryKey: ['id'] }, rows)
    },
    advance(ms) {
      offsetMs += ms
    },
    /** `store` is the service's own, and `write` records an effect in one of its transactions. */
    service(name = 'trips', options = {}) {
      const store = options.store ?? world.database.open()
      const write = async (tx, what) => void (await store.rows(tx).insert(effects, [{ id: ++written, what }]))
      return Object.assign(world.service({ name, environment, ...options, store }), { store, write })
    },
    effects: async () => (await database.all('effects')).sort((a, b) => a.id - b.id).map(({ what }) => what),
  }
}

export const seats = ({ key }) => ({ tripId: key, flightId: 'f-1', seats: 1 })
export const payment = ({ key }) => ({ tripId: key, userId: 'u-1', price: { amount: 5, currency: 'EUR' } })

export const reserve = { send: ReserveSeats, data: seats, compensate: { send: ReleaseSeats, data: seats } }
export const charge = { send: ChargePayment, data: payment }

/** A local step that records its work, and its undoing. */
export function local(service, name) {
  return {
    run: ({ tx }) => service.write(tx, name),
    compensate: ({ tx }) => service.write(tx, `undo ${name}`),
  }
}

export function booking(service) {
  return service.saga(
    defineSaga('book').step('draft', local(service, 'draft')).step('reserve', reserve).pivot('charge', charge),
  )
}

/** A participant for every command. `before.reserve` and so on may throw, or give 'refuse'; they run after its write. */
export function supplier(world, before = {}, options = {}) {
  const service = world.service('supplier')
  const handler =
    (name, success, extra, refusal) =>
    async ({ data: { tripId } }, context) => {
      await service.write(context.tx, name)
      if ((await before[name]?.(tripId, context)) === 'refuse') return context.refuse(refusal, { tripId })
      return context.reply(success, { tripId, ...extra })
    }
  service
    .participant('desk', options)
    .on(ReserveSeats, handler('reserve', SeatsReserved, { bookingId: 'b-1' }, SeatsUnavailable))
    .on(ReleaseSeats, handler('release', SeatsReleased))
    .on(ChargePayment, handler('charge', ChargeAccepted, { paymentId: 'p-1' }, ChargeDeclined))
  return service
}

export function begin(service, sagas, key = 't-1', input = {}) {
  return service.transaction((tx) => sagas.start(tx, key, input))
}

export const ending = (sagas, key = 't-1') => sagas.outcome(key, { timeoutMs: 60 * 24 * 60 * MINUTE })

export async function history(sagas, key = 't-1') {
  return (await sagas.find(key)).history.map(({ happening }) => happening)
}

export function waitsForReply(sagas, command, key = 't-1') {
  return expect.poll(async () => (await sagas.find(key)).waitingFor?.command).toBe(command)
}

/** The messages that a service has published. */
export async function sent(world, source) {
  const rows = await world.all('eventseal_outbox')
  return rows
    .filter((row) => row.source === source)
    .sort((a, b) => (a.id < b.id ? -1 : 1))
    .map((row) => ({ ...row, headers: JSON.parse(row.headers ?? '{}') }))
}

/** Sends a message as a producer that does not use eventseal would. */
export function sendRaw(world, topic, type, data, headers = {}) {
  const envelope = { ce_specversion: '1.0', ce_id: systemEnvironment.newId(), ce_source: 'supplier', ce_type: type }
  return world.broker.send([{ topic, key: 't-1', value: JSON.stringify(data), headers: { ...envelope, ...headers } }])
}

export function gate() {
  let open
  const opened = new Promise((resolve) => {
    open = resolve
  })
  onTestFinished(() => open())
  return { open, opened }
}
