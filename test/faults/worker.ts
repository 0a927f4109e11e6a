// A producer or consumer for the fault tests. Each key's events count 1, 2, 3 in the producers' own table, and a
// consumer moves its copy of that count only by one: a loss, a repeat or a swap cannot go unseen.
import { setTimeout } from 'node:timers/promises'
import { openBroker } from '../../cli/connect/broker.js'
import { openStore } from '../../cli/connect/store.js'
import { createService } from '../../src/index.js'
import { localBroker } from '../../src/sqlite.js'
import { Stepped } from '../support/steps.js'
import { counts, KEYS, target, wrongs } from './tables.js'

const {
  role,
  store: storeAddress,
  broker: brokerAddress,
  relay,
  leaseMs,
  dieAfter,
  brokerForgets,
} = JSON.parse(process.argv[2])
const context = { resolve: (path) => path }
const { store, end } = await openStore(storeAddress, context, true)
const broker = leaseMs ? localBroker(brokerAddress, { leaseMs }) : await openBroker(brokerAddress, context, true)

let acknowledgements = 0
/** Dies when the work is done and its acknowledgement is not, which a kill at a random moment rarely hits. */
function beforeAcknowledging() {
  if (++acknowledgements === dieAfter) process.kill(process.pid, 'SIGKILL')
}

const service = createService({
  name: role,
  store,
  broker: {
    ...broker,
    send: (...batch) => broker.send(...batch).then(beforeAcknowledging),
    subscribe: (options) =>
      broker.subscribe({ ...options, onBatch: (...batch) => options.onBatch(...batch).then(beforeAcknowledging) }),
  },
  relay: role === 'producer' && { ...relay, leaseMs },
  cleanUp: { sentMs: brokerForgets ? undefined : 1000, inboxMs: 1000, everyMs: 1000 },
  logger: { info() {}, warn() {}, error: (fields, message) => console.error(new Date(), fields.part, message) },
})

if (role === 'consumer') {
  service.consumer('counter', { retryDelayMs: 20 }).on(Stepped, async ({ id, data, sequence }, { tx, attempt }) => {
    const rows = store.rows(tx)
    const moved = await rows.update(counts, { name: data.key, n: data.n - 1 }, { set: { n: data.n } })
    if (moved !== 1 || sequence !== data.n || data.note === 'rolled back') {
      await rows.put(wrongs, [{ id, what: JSON.stringify({ ...data, sequence, moved }) }])
    }
    if (data.note === 'fails twice' && attempt <= 2) throw new TypeError('as planned')
  })
}

async function produce() {
  const [{ n: wanted }] = await store.rows().find(target, { where: {} })
  const total = (await store.rows().find(counts, { where: {} })).reduce((sum, { n }) => sum + n, 0)
  if (total >= wanted) return setTimeout(50)
  const keys = Array.from({ length: 1 + Math.random() * 30 }, () => KEYS[Math.floor(Math.random() * KEYS.length)])
  const rollsBack = Math.random() < 0.05
  await service.transaction(async (tx) => {
    const found = await store.rows(tx).find(counts, { where: { name: { in: keys } }, orderBy: ['name'], lock: 'wait' })
    const rows = found.map(({ name, n }) => ({ name, n }))
    for (const key of keys) {
      const note = rollsBack ? 'rolled back' : Math.random() < 0.005 ? 'fails twice' : ''
      await service.publish(tx, Stepped, { key, n: ++rows.find(({ name }) => name === key).n, note })
    }
    await store.rows(tx).put(counts, rows)
    if (rollsBack) throw Object.assign(new Error('as planned'), { code: 'PLANNED' })
  })
}

function waitOut(error) {
  if (!['PLANNED', 'STORE_UNAVAILABLE', 'TRANSACTION_CONFLICT'].includes(error.code)) throw error
  return setTimeout(error.code === 'PLANNED' ? 0 : 100)
}

let stopping = false
process.once('SIGTERM', () => {
  stopping = true
})
// The test's end of the pipe closes if the test itself dies.
process.stdin
  .on('end', () => process.exit(1))
  .resume()
  .unref()

for (let started = false; !started; ) started = await service.start().then(() => true, waitOut)
console.log('started')
while (!stopping) await (role === 'producer' ? produce().catch(waitOut) : setTimeout(50))
await service.stop()
await end?.()
