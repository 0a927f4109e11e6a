import { defineEvent } from 'eventseal/contract'
import { type Scenario, type SimulateOptions, SimulationError, simulate } from 'eventseal/testing'

/** An event keyed by its `id`, with any other fields. */
export const event = (name: string, topic = name.toLowerCase()) =>
  defineEvent({
    name,
    topic,
    key: '/id',
    payload: { type: 'object', required: ['id'], properties: { id: { type: 'string' } }, additionalProperties: true },
  })

export const one = (db, sql: string, ...values) =>
  db
    .prepare(sql)
    .pluck()
    .get(...values)

export const all = (db, sql: string) => db.prepare(sql).pluck().all()

/** The failure that a simulation must find. */
export async function failureOf(scenario: Scenario, options?: SimulateOptions) {
  const outcome = await simulate(scenario, options).catch((error) => error)
  if (outcome instanceof SimulationError) return outcome
  throw outcome instanceof Error ? outcome : new Error(`No schedule of ${outcome.schedules} failed`)
}
