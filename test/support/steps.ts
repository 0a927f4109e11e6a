import { defineEvent, defineEvents } from '../../src/contract.js'

const payload = (required: string) => ({
  type: 'object',
  required: ['key', required],
  properties: { key: { type: 'string' }, [required]: { type: 'integer' }, note: {} },
})

/** The n-th thing that happened to a key. */
export const Stepped = defineEvent({ name: 'Stepped', topic: 'steps', key: '/key', payload: payload('n') })
export const Jumped = defineEvent({ name: 'Jumped', topic: 'steps', key: '/key', payload: payload('height') })
export const Echoed = defineEvent({ name: 'Echoed', topic: 'echoes', key: '/key', payload: payload('n') })
export const Noted = defineEvent({ name: 'Noted', topic: 'notes', payload: true })
defineEvents([Stepped, Jumped, Echoed, Noted])

/** Creates a table of the user's, on any store. `columns` is SQL, and the first is the primary key. */
export async function createTable(store, name: string, columns: string) {
  const table = { name, primaryKey: [columns.split(' ')[0]] }
  const sql = `CREATE TABLE IF NOT EXISTS ${name} (${columns.replace(/,|$/, ' PRIMARY KEY$&')})`
  await store.transaction(async (tx) => {
    if (tx.exec) tx.exec(sql)
    else if (tx.query) await tx.query(sql)
  })
  return table
}

/** A table in which handlers leave a row for each event that they apply, so that only committed work is counted. */
export async function effectsIn(store) {
  const table = await createTable(store, 'effects', 'id integer, step text')
  // MongoDB creates a collection with its first write, and two transactions that both do so conflict.
  await store.rows().insert(table, [{ id: 0, step: '' }])
  let id = 0
  return {
    record: ({ data }, { tx }) => store.rows(tx).insert(table, [{ id: ++id, step: `${data.key}${data.n ?? '^'}` }]),
    /** Such as `['a1', 'a2']`, in the order applied. */
    async all(key = '') {
      const rows = await store.rows().find(table, { where: { id: { gt: 0 } }, orderBy: ['id'] })
      return rows.map(({ step }) => step).filter((step) => step.startsWith(key))
    },
  }
}

/** Publishes steps written as `a1 a2 b1`, in one transaction, and gives their ids. */
export function publishSteps(service, steps: string, type = Stepped) {
  const events = steps.split(' ').map((step) => ({ type, data: { key: step[0], n: Number(step.slice(1)) } }))
  return service.transaction((tx) => service.publishAll(tx, events))
}

/** A Stepped as another eventseal service would put it on the wire. */
export function stepMessage(step: string, headers = {}) {
  const [key, n] = [step[0], Number(step.slice(1))]
  return {
    topic: 'steps',
    key,
    value: JSON.stringify({ key, n }),
    headers: {
      ce_specversion: '1.0',
      ce_id: step,
      ce_source: 'elsewhere',
      ce_type: 'Stepped',
      ce_time: '2027-01-01T00:00:00.000Z',
      ce_keysequence: String(n),
      ...headers,
    },
  }
}

/** All that a topic holds now. */
export async function messagesOn(broker, topic: string) {
  const count = await broker.lag('nobody', [topic])
  const messages = []
  const done = new AbortController()
  if (count === 0) return messages
  for await (const batch of broker.tail(topic, 'earliest', done.signal)) {
    messages.push(...batch)
    if (messages.length >= count) done.abort()
  }
  return messages
}

export async function stepsOn(broker, topic = 'steps') {
  return (await messagesOn(broker, topic)).map(({ value }) => JSON.parse(value)).map(({ key, n }) => `${key}${n}`)
}
