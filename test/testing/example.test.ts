import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { simulate } from 'eventseal/testing'
import { expect, test } from 'vitest'
import { plantedFaults, sound } from '../../examples/simulate/design.js'
import { tripsScenario } from '../../examples/simulate/scenario.js'
import { failureOf } from './support.js'

const example = (...words: string[]) =>
  promisify(execFile)(process.execPath, ['--import', 'tsx', 'examples/simulate/main.ts', ...words])

test.each(Object.entries(plantedFaults))('%s is found among all the rivals, and shrunk', async (_, fault) => {
  const { steps, schedules } = await failureOf(tripsScenario({ ...sound, ...fault }, 'all'), {
    seed: 2,
    schedules: 1000,
  })
  expect(schedules, 'the plain run must pass').toBeGreaterThan(0)
  expect(steps.length).toBeLessThanOrEqual(12)
})

test('the sound form survives all the rivals at once', async () => {
  expect((await simulate(tripsScenario(sound, 'all'), { schedules: 300 })).faults).toBeGreaterThan(150)
})

test('the example prints only JSON, and the same bytes for the same seed', { timeout: 600_000 }, async () => {
  const words = ['--json', '--seed', '3']
  const [first, second] = await Promise.all([example(...words), example(...words)])
  expect(second).toEqual(first)
  const [survivor, ...faults] = JSON.parse(first.stdout)
  expect(survivor).toEqual({ name: 'sound', faulty: false, found: false, schedules: 1000, steps: 0 })
  expect(faults).toMatchObject(Object.keys(plantedFaults).map((name) => ({ name, faulty: true, found: true })))
  expect(Math.max(...faults.map(({ steps }) => steps))).toBeLessThanOrEqual(12)
})

test('the example refuses a seed that is no whole number', async () => {
  await expect(example('--seed', 'x')).rejects.toMatchObject({ code: 2, stderr: expect.stringContaining('Usage') })
})
