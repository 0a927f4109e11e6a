import type { Database } from 'better-sqlite3'
import type { PublishArguments } from '../contract/client.js'
import type { AnyEventType, DataOf } from '../contract/event-type.js'
import type { Logger } from '../runtime/logger.js'
import { createService } from '../service/create-service.js'
import type { ServiceOptions } from '../service/options.js'
import type { Service } from '../service/service.js'
import { Connection } from '../stores/sqlite/connection.js'
import type { Store } from '../stores/store.js'
import { leases } from '../stores/tables.js'
import { checkNamed, checkTypes } from './arguments.js'
import type { RequestOptions, TestService } from './kit.js'
import { ScheduledBroker } from './world/broker.js'
import { virtualEnvironment } from './world/environment.js'
import { scheduledStore } from './world/store.js'
import type { Process, Task } from './world/tasks.js'
import { outcomeOf, type World } from './world/world.js'

export interface HostOptions<App, Tx> extends Omit<ServiceOptions<Tx>, 'broker' | 'environment'> {
  readonly db?: Database
  setUp(service: Service<Tx>): App | Promise<App>
}

interface Life<App, Tx> {
  readonly process: Process
  readonly service: Service<Tx>
  app?: App
}

/** The shortest that the runtime allows. A restart takes this long, so that the new relay finds the role vacant. */
const LEASE_MS = 100

const silent: Logger = { info() {}, warn() {}, error() {} }

export type AnyHost = Host<unknown, unknown>

/** Keeps one service running through crashes. */
export class Host<App, Tx> implements TestService<App, Tx> {
  readonly name: string
  readonly store: Store<Tx>
  readonly db: Database | undefined
  readonly #world: World
  readonly #options: HostOptions<App, Tx>
  /** What each request in hand does if the process crashes. */
  readonly #requests = new Map<Task, () => void>()
  #life!: Life<App, Tx>

  constructor(world: World, options: HostOptions<App, Tx>) {
    this.#world = world
    this.#options = options
    this.name = options.name
    this.store = options.store
    this.db = options.db
  }

  get service(): Service<Tx> {
    return this.#life.service
  }

  get app(): App {
    return this.#life.app as App
  }

  async start(): Promise<void> {
    if (!this.db) await this.#catchUp()
    await this.#boot()
  }

  request<Result>(
    name: string,
    work: (app: App, service: Service<Tx>) => Result | Promise<Result>,
    { retry = false }: RequestOptions = {},
  ): Promise<Result | undefined> {
    checkNamed('request', name, work)
    const world = this.#world
    const { scheduler, journal } = world
    const label = `${this.name}: ${name}`
    if (scheduler.tasks.current) return this.#callFromTask(work)
    const id = world.nextId(label)
    world.requests.set(id, label)
    if (world.options.strategy.omits(id)) return Promise.resolve(undefined)

    const answered = world.call<Result | undefined>((answer) => {
      const take = (): void => {
        const task: Task = { id, kind: 'request', label, process: this.#life.process }
        const before = this.#changes()
        let wroteAtOnce = false
        scheduler.soon(task.process, () => {
          wroteAtOnce = this.#changes() !== before
        })
        this.#requests.set(task, () =>
          retry || !(wroteAtOnce || journal.hasGoneOn(task)) ? offer() : answer(() => undefined),
        )
        journal.begin('start', this.name, task)
        scheduler.tasks.start(task, async () => {
          const outcome = await outcomeOf(() => work(this.app, this.service))
          if (this.#requests.delete(task)) answer(outcome)
        })
      }
      const offer = (): void => scheduler.offer({ id: id + 1, kind: 'request', label, faults: [], take })
      offer()
    })
    return world.watch(answered)
  }

  publish<Type extends AnyEventType>(
    type: Type,
    data: DataOf<Type>,
    ...options: PublishArguments<Type>
  ): Promise<void> {
    checkTypes('publish', [type])
    return this.request(`publish ${type.name}`, async (_, service) => {
      await service.transaction((tx) => service.publish(tx, type, data, ...options))
    })
  }

  crash(): Promise<void> {
    const crash = async (): Promise<void> => {
      this.#world.journal.fault(this.name, 'crashes, and restarts')
      this.#life.process.crash()
    }
    return this.#world.direct(`${this.name}: a crash`, crash)
  }

  /** One service calls another, and waits for it as it would for an answer over HTTP. */
  async #callFromTask<Result>(work: (app: App, service: Service<Tx>) => Result | Promise<Result>): Promise<Result> {
    return work(this.app, this.service)
  }

  async #boot(): Promise<void> {
    const world = this.#world
    const { db: _db, setUp, relay = {}, ...options } = this.#options
    const process: Process = { service: this.name, isAlive: true, crash: () => this.#restart(process, broker) }
    const broker = new ScheduledBroker(world, process)
    const service = createService({
      logger: silent,
      cleanUp: false,
      ...options,
      relay: relay && { ...relay, cdc: false, leaseMs: LEASE_MS },
      store: scheduledStore(world, process, this.store),
      broker,
      environment: virtualEnvironment(world, process),
    })
    const life: Life<App, Tx> = { process, service }
    this.#life = life
    life.app = await setUp(service)
    await service.start()
  }

  #restart(process: Process, broker: ScheduledBroker): void {
    const { scheduler } = this.#world
    scheduler.kill(process)
    broker.disconnect()
    for (const onCrash of this.#requests.values()) onCrash()
    this.#requests.clear()
    scheduler.clock.moveTo(scheduler.clock.now + LEASE_MS)
    const task: Task = { id: 0, kind: 'unscheduled', label: `${this.name}: setUp` }
    scheduler.soon(undefined, () => scheduler.tasks.start(task, () => this.#boot().catch((e) => scheduler.halt(e))))
  }

  /** The rows changed on the connection so far, in a transaction or not. */
  #changes(): unknown {
    return this.db && Connection.of(this.db).prepare('SELECT total_changes()').pluck().get()
  }

  /** Moves the clock past an earlier test's use of the store, whose leases and event ids would clash with this one's. */
  async #catchUp(): Promise<void> {
    await this.store.migrate()
    const { clock } = this.#world.scheduler
    for (const { expires_at } of await this.store.rows().find(leases, { where: {} })) clock.moveTo(expires_at)
  }
}
