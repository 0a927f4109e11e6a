import type { Database } from 'better-sqlite3'
import { EventsealError } from '../contract/errors.js'
import type { AnyEventType } from '../contract/event-type.js'
import { Receiver } from '../inbox/receive.js'
import type { Service } from '../service/service.js'
import { sqliteStore } from '../stores/sqlite/store.js'
import { checkName, checkSettings, invalidOption } from '../support/settings.js'
import { checkDuration, checkNamed, checkTypes } from './arguments.js'
import { mix } from './chance.js'
import { type AnyHost, Host } from './host.js'
import type { Kit, ServiceDefinition, StoreServiceDefinition } from './kit.js'
import { parkedIn, withSagas } from './leftovers.js'
import { sample } from './sample.js'
import { explain } from './timeline/report.js'
import { openDatabase } from './world/databases.js'
import { takeTime } from './world/sleep.js'
import { inOrder } from './world/strategy.js'
import { World } from './world/world.js'

export interface KitOptions {
  /** What `kit.sample` and, in a simulation, the schedules follow from. Default 1. */
  seed?: number
  /** How many turns and timers one wait, or one schedule, may take before it counts as never settling. Default 10,000. */
  maxSteps?: number
  /** How long a handler or request may take in real time. Default 10,000. */
  stuckAfterMs?: number
}

export const KIT_SETTINGS = { seed: 0, maxSteps: 1, stuckAfterMs: 1 }

/** The schedules of a simulation share this many sets of samples, which are dear to make. */
const SAMPLE_SETS = 8

const SERVICE_SETTINGS = Object.fromEntries(
  ['name', 'sql', 'store', 'setUp', 'relay', 'cleanUp', 'logger', 'stalledAfterMs'].map((name) => [name, undefined]),
)

export function withDefaults({ seed = 1, maxSteps = 10_000, stuckAfterMs = 10_000 }: KitOptions): Required<KitOptions> {
  return { seed, maxSteps, stuckAfterMs }
}

/** Makes a kit for one test. It holds no timer or socket, so it needs no cleaning up. */
export function createKit(options: KitOptions = {}): Kit {
  checkSettings('createKit', options, KIT_SETTINGS)
  const hosts = new Map<string, AnyHost>()
  const world: World = new World({
    ...withDefaults(options),
    strategy: inOrder,
    isSimulated: false,
    openDatabase,
    onHalt: async (error) => world.reject(explain(await withSagas(error, hosts.values()), world.journal.entries)),
  })
  return kitOf(world, hosts)
}

function hostFor(
  world: World,
  definition: ServiceDefinition<unknown> | StoreServiceDefinition<unknown, unknown>,
): AnyHost {
  if ('store' in definition) {
    if ('sql' in definition)
      throw invalidOption(`${definition.name} has a store of its own, so make its tables yourself`)
    return new Host(world, { setUp() {}, ...definition })
  }
  const { sql = '', setUp, ...settings } = definition
  const db = world.options.openDatabase(definition.name, sql)
  const store = sqliteStore(db)
  const options = { ...settings, db, store, setUp: (service: Service<Database>) => setUp?.(service, { db, store }) }
  return new Host(world, options) as AnyHost
}

/** The kit's methods need no `this`, so a test may take them apart. */
export function kitOf(world: World, hosts: Map<string, AnyHost>): Kit {
  const { scheduler, journal, log } = world
  let outside: Promise<AnyHost> | undefined
  const { seed, isSimulated } = world.options
  const sampleSeed = isSimulated ? mix(0, seed) % SAMPLE_SETS : mix(0, seed)
  let samples = 0

  const service = async (definition: Parameters<typeof hostFor>[1]): Promise<AnyHost> => {
    checkName('service', definition?.name)
    const { name } = definition
    checkSettings(`The service ${name}`, definition, SERVICE_SETTINGS)
    if (hosts.has(name)) throw new EventsealError('KIT_MISUSED', `The kit already has a service named ${name}`)
    const host = hostFor(world, definition)
    hosts.set(name, host)
    await world.direct(`${name}: setUp`, () => host.start(), 'unscheduled')
    return host
  }

  const published = (...types: AnyEventType[]): unknown[] => {
    const receiver = new Receiver(checkTypes('published', types))
    const events = log.messages.flatMap((delivery) => receiver.receive(delivery).event ?? [])
    return [...new Map(events.map((event) => [`${event.source} ${event.id}`, event])).values()]
  }

  const applied = (...types: AnyEventType[]): unknown[] => {
    const receiver = new Receiver(checkTypes('applied', types))
    return journal.entries
      .flatMap((entry) => (entry.kind === 'transaction' && !entry.failure ? entry.activities : []))
      .flatMap((activity) => {
        if (!('consumer' in activity)) return []
        const { event } = receiver.receive(activity.delivery)
        return event ? [{ ...event, consumer: activity.consumer }] : []
      })
  }

  const settle = (): Promise<void> => {
    // The test may have written to a database behind the services' backs.
    journal.touch()
    return world.run()
  }

  return {
    service: service as Kit['service'],
    publish(type, data, ...options) {
      outside ??= service({ name: 'outside' })
      return world.watch(outside.then((host) => host.publish(type, data, ...options)))
    },
    send({ topic, value, key = null, headers = {} }) {
      if (typeof topic !== 'string' || typeof value !== 'string')
        throw invalidOption('send takes a topic, and the value as text')
      log.append([{ topic, value, key, headers }], scheduler.clock.now)
    },
    settle,
    advance: async (ms) => world.run(checkDuration(ms)),
    async redeliver() {
      await settle()
      log.rewind()
      await settle()
    },
    published: published as Kit['published'],
    applied: applied as Kit['applied'],
    parked: () => parkedIn(hosts.values()),
    always(name, check) {
      checkNamed('always', name, check)
      world.invariants.push({ name, check })
    },
    note: (text) => journal.note(text),
    sample: (type, overrides) => sample(type, overrides, { seed: mix(sampleSeed, samples++) }),
    clock: { now: () => scheduler.clock.now, sleep: async (ms, signal) => takeTime(world, checkDuration(ms), signal) },
  }
}
