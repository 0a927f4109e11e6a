import { join } from 'node:path'
import { createService } from 'eventseal'
import { localBroker } from 'eventseal/sqlite'
import { expect, onTestFinished } from 'vitest'
import { outbox } from '../../src/stores/tables.js'
import { migrated, postgres } from '../stores/backends.js'
import { event, gate } from '../stores/helpers.js'
import { tempFolder } from '../support/cli.js'
import { messagesOn, stepsOn } from '../support/steps.js'

/** A database and a broker, with relays between them that the test can hold up or break. */
export async function cdcWorld(backend, address?: string) {
  const database = await migrated(backend, address)
  const { store, pool } = database
  const brokerFile = join(tempFolder(), 'broker.db')
  const broker = localBroker(brokerFile)
  const logs = []
  const log = (_, message) => logs.push(message)
  let beforeSend = async (_) => {}
  let release = () => {}
  const slot = async () =>
    (await pool.query('SELECT * FROM pg_replication_slots WHERE database = current_database()')).rows[0]
  onTestFinished(async () => {
    await broker.close()
    // A database cannot be dropped while its slot is in use.
    for (let tries = 0; backend === postgres && tries < 200 && (await slot())?.active; tries++) {
      await pool.query('SELECT pg_sleep(0.05)')
    }
  })

  return {
    ...database,
    broker,
    brokerFile,
    logs,
    slot,
    publisher: createService({ name: 'shop', store, broker, relay: false }),
    sent: () => stepsOn(broker),

    async relay({ store = database.open(), name = 'shop', ...relay } = {}) {
      const send = (messages) => beforeSend(messages).then(() => broker.send(messages))
      const service = createService({
        name,
        store,
        broker: { ...broker, send, close: async () => {} },
        relay: { cdc: true, ...relay },
        logger: { info() {}, warn: log, error: log },
      })
      onTestFinished(() => {
        release()
        return service.stop()
      })
      await service.start()
      return service
    },

    intercept(before) {
      beforeSend = before
    },

    /** Holds each send that `holds` picks. `reached` resolves when the first arrives. */
    holdBroker(holds = (_) => true) {
      const [reached, released] = [gate(), gate()]
      beforeSend = async (messages) => {
        if (!holds(messages)) return
        reached.open()
        await released.opened
      }
      release = released.open
      return { reached: reached.opened, release }
    },

    /** Waits until a relay takes its rows from the log: only there is an event that was deleted before its commit. */
    async onLog(source = 'shop') {
      const before = (await messagesOn(broker, 'probes')).length
      const probe = async () => {
        const row = event(null, '{}', { topic: 'probes', source })
        await database.own(async (tx) => {
          await store.append(tx, [row])
          await store.rows(tx).remove(outbox, { id: row.id })
        })
        return (await messagesOn(broker, 'probes')).length
      }
      await expect.poll(probe, { interval: 100 }).toBeGreaterThan(before)
    },
  }
}

/** The first delivery of each step of a key. */
export function firstDeliveries(steps: string[], key: string) {
  return [...new Set(steps.filter((step) => step[0] === key))]
}
