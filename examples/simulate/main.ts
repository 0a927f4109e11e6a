import { parseArgs } from 'node:util'
import { SimulationError, simulate } from 'eventseal/testing'
import { plantedFaults, sound } from './design.js'
import { tripsScenario } from './scenario.js'

const USAGE = 'Usage: npm run example:simulate -- [--json] [--seed <whole number>] [--schedules <whole number>]'

function readArguments(): { json: boolean; seed: number; schedules: number } {
  try {
    const { values } = parseArgs({
      options: {
        json: { type: 'boolean', default: false },
        seed: { type: 'string', default: '1' },
        schedules: { type: 'string', default: '1000' },
      },
    })
    if (/^\d{1,15} 0*[1-9]\d{0,14}$/.test(`${values.seed} ${values.schedules}`))
      return { json: values.json, seed: Number(values.seed), schedules: Number(values.schedules) }
  } catch {}
  console.error(USAGE)
  process.exit(2)
}

const { json, seed, schedules } = readArguments()
const results = []
for (const [name, fault] of Object.entries({ sound: {}, ...plantedFaults })) {
  const outcome = await simulate(tripsScenario({ ...sound, ...fault }), { seed, schedules }).catch((error) => {
    if (error instanceof SimulationError) return error
    throw error
  })
  const found = outcome instanceof SimulationError
  const steps = found ? outcome.steps.length : 0
  results.push({ name, faulty: name !== 'sound', found, schedules: outcome.schedules, steps })
  if (json) continue
  const report = found ? outcome.message : `Survived ${outcome.schedules} schedules, with ${outcome.faults} faults.`
  console.log(`=== ${name} ===\n\n${report}\n`)
}

if (json) console.log(JSON.stringify(results))
else console.table(results)
if (results.some(({ faulty, found }) => faulty !== found)) process.exitCode = 1
