import { hasCode } from '../../contract/errors.js'
import { isObject } from '../../contract/json.js'
import { checkSettings, invalidOption } from '../../support/settings.js'
import { nextSeed } from '../chance.js'
import { KIT_SETTINGS, type KitOptions, withDefaults } from '../create-kit.js'
import { ReusedDatabases } from '../world/databases.js'
import { oneAtATime, type Strategy } from '../world/strategy.js'
import { explore, type FaultOptions } from './explore.js'
import { SimulationError } from './failure.js'
import { follow } from './plan.js'
import { type Run, runSchedule, type Scenario } from './run.js'
import { Shrinker, signatureOf } from './shrink.js'

export interface SimulateOptions extends KitOptions {
  /** How many schedules to try. Default 200. */
  schedules?: number
  /** Switches kinds of fault off. Work is reordered whatever this says. */
  faults?: FaultOptions
  /** Lets a schedule end with parked events. Default false. */
  allowParked?: boolean
}

export interface SimulationResult {
  readonly schedules: number
  /** How many faults struck, in all schedules together. */
  readonly faults: number
}

const SETTINGS = { ...KIT_SETTINGS, schedules: 1, faults: undefined, allowParked: undefined }
const FAULT_SETTINGS = { crashes: undefined, duplicates: undefined, lostAcks: undefined, timeouts: undefined }

/**
 * Runs a scenario once in plain order, and then again and again with other orders and faults, all of which production
 * could bring. The same seed gives the same schedules. Passing is evidence, not proof: the search is random.
 *
 * @throws {SimulationError} for the first schedule that fails, shrunk, with a timeline and the seed that replays it.
 */
export async function simulate(scenario: Scenario, options: SimulateOptions = {}): Promise<SimulationResult> {
  if (typeof scenario !== 'function')
    throw invalidOption('simulate takes the scenario, a function, and then its options')
  const { schedules = 200, faults = {}, allowParked = false } = options
  checkSettings('simulate', options, SETTINGS)
  if (!isObject(faults)) throw invalidOption('faults takes an object, such as { crashes: false }')
  checkSettings('faults', faults, FAULT_SETTINGS)
  const settings = withDefaults(options)
  const databases = new ReusedDatabases()
  const openDatabase = databases.open.bind(databases)
  const run = (seed: number, strategy: Strategy): Promise<Run> =>
    runSchedule(scenario, strategy, { ...settings, seed, allowParked, openDatabase })

  const report = async (failed: Run, seed: number, count: number): Promise<SimulationError> => {
    // Each further run of a stuck scenario would wait as long again.
    const isStuck = hasCode(failed.failure?.error, 'STUCK')
    const replays = isStuck || signatureOf(await run(seed, follow(failed.plan))) === signatureOf(failed)
    const shrinker = new Shrinker(failed, { seed, faults, run: (each) => run(seed, each) })
    return new SimulationError(replays && !isStuck ? await shrinker.shrink() : failed, {
      seed,
      schedules: count,
      replays,
    })
  }

  try {
    // The same for every seed, so that a failing schedule's seed alone replays it.
    const plain = await run(0, oneAtATime)
    if (plain.failure) throw await report(plain, 0, 0)
    const space = { faults, turns: plain.plan.choices.length }
    let struck = 0
    for (let count = 1, seed = settings.seed; count <= schedules; count++, seed = nextSeed(seed)) {
      const done = await run(seed, explore(seed, space))
      if (done.failure) throw await report(done, seed, count)
      struck += done.entries.filter(({ kind }) => kind === 'fault').length
    }
    return { schedules, faults: struck }
  } finally {
    databases.close()
  }
}
