// Runs the sound trips scenario, and prints its rates. The tsconfig.json beside this makes `eventseal` mean dist/.

import { simulate } from 'eventseal/testing'
import { sound } from '../../examples/simulate/design.js'
import { tripsScenario } from '../../examples/simulate/scenario.js'
import { peakKilobytes } from '../peak-memory.cjs'

const [schedules, seed, rivals] = process.argv.slice(2)
const startedAt = performance.now()
const cpuBefore = process.cpuUsage()
const scenario = tripsScenario(sound, rivals === 'all' ? 'all' : 'one')
const result = await simulate(scenario, { schedules: Number(schedules), seed: Number(seed) })
const { user, system } = process.cpuUsage(cpuBefore)
console.log(
  JSON.stringify({
    rate: result.schedules / ((performance.now() - startedAt) / 1000),
    cpuMs: (user + system) / 1000 / result.schedules,
    faults: result.faults / result.schedules,
    peakMb: peakKilobytes() / 1024,
  }),
)
