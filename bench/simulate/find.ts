// Searches for each planted fault from one seed, and prints how long each took to find and shrink.
import { SimulationError, simulate } from 'eventseal/testing'
import { plantedFaults, sound } from '../../examples/simulate/design.js'
import { tripsScenario } from '../../examples/simulate/scenario.js'

const results = []
for (const [name, fault] of Object.entries(plantedFaults)) {
  const startedAt = performance.now()
  const options = { seed: Number(process.argv[2]), schedules: 10_000 }
  const failure = await simulate(tripsScenario({ ...sound, ...fault }), options).catch((error) => error)
  if (!(failure instanceof SimulationError)) throw new Error(`${name} was not found`, { cause: failure })
  const seconds = (performance.now() - startedAt) / 1000
  results.push({ name, seconds, schedules: failure.schedules, steps: failure.steps.length })
}
console.log(JSON.stringify(results))
