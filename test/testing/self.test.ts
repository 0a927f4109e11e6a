import { simulate } from 'eventseal/testing'
import { expect, test } from 'vitest'
import { pipeline, trips } from './self-scenarios.js'

// For a longer search: SIMULATE_SCHEDULES=20000 SIMULATE_SEED=7 npx vitest run test/testing/self.test.ts
const options = {
  schedules: Number(process.env.SIMULATE_SCHEDULES ?? 500),
  seed: Number(process.env.SIMULATE_SEED ?? 1),
}
const timeout = 120_000 + options.schedules * 200

test('each committed event is applied once and in order, through faults, retries and clean-up', {
  timeout,
}, async () => {
  expect((await simulate(pipeline, options)).faults).toBeGreaterThan(options.schedules / 2)
})

test('racing sagas end with their books in order, through faults, timeouts and cancellations', {
  timeout,
}, async () => {
  expect((await simulate(trips, options)).faults).toBeGreaterThan(options.schedules / 2)
})
