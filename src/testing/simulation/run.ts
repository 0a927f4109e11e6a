import type { Database } from 'better-sqlite3'
import { checkNamed } from '../arguments.js'
import { Chance } from '../chance.js'
import { type KitOptions, kitOf } from '../create-kit.js'
import type { AnyHost } from '../host.js'
import type { Kit } from '../kit.js'
import { withSagas } from '../leftovers.js'
import type { Entry } from '../world/journal.js'
import type { Strategy } from '../world/strategy.js'
import { type Invariant, verify, World } from '../world/world.js'
import { builtInInvariants } from './invariants.js'
import { type Plan, record } from './plan.js'

export interface Simulation extends Kit {
  /** Checks an invariant once the scenario has ended and the services have settled. */
  atEnd(name: string, check: () => unknown): void
  /** One of the items, chosen by the schedule's seed, so that the scenario itself can vary. */
  pick<Item>(items: readonly [Item, ...Item[]]): Item
}

/** Runs once for each schedule, so it makes all its own state. It fails by throwing, or by breaking an invariant. */
export type Scenario = (kit: Simulation) => unknown

export interface RunOptions extends Required<KitOptions> {
  readonly allowParked: boolean
  openDatabase(service: string, sql: string): Database
}

/** What one schedule did. */
export interface Run {
  readonly plan: Plan
  readonly entries: readonly Entry[]
  readonly requests: ReadonlyMap<number, string>
  readonly failure?: { readonly error: unknown; readonly isAtEnd: boolean }
}

export async function runSchedule(scenario: Scenario, chosen: Strategy, options: RunOptions): Promise<Run> {
  const { strategy, plan } = record(chosen)
  const hosts = new Map<string, AnyHost>()
  let onHalt: (error: Error) => void = () => {}
  const halted = new Promise<Run['failure']>((resolve) => {
    onHalt = async (error) => resolve({ error: await withSagas(error, hosts.values()), isAtEnd: false })
  })
  // The scenario of a halted schedule is left waiting: a rejection would escape from any branch that it does not await.
  const world = new World({ ...options, strategy, isSimulated: true, onHalt })
  const chance = new Chance(options.seed, 'scenario')
  const own: Invariant[] = []
  const atEnd: Simulation['atEnd'] = (name, check) => {
    checkNamed('atEnd', name, check)
    own.push({ name, check })
  }

  const play = async (): Promise<undefined> => {
    await scenario({ ...kitOf(world, hosts), atEnd, pick: (items) => chance.pick(items) })
    await world.run()
    world.unawaited.throwFirst()
    const invariants = [...builtInInvariants([...hosts.values()], options.allowParked), ...own]
    await world.direct('an invariant', () => verify(invariants), 'unscheduled')
  }
  const stopWatching = world.scheduler.watchCaller()
  const failure = await Promise.race([halted, play().catch((error) => ({ error, isAtEnd: true }))])
  stopWatching()
  world.scheduler.halt()
  return { plan, entries: world.journal.entries, requests: world.requests, failure }
}
