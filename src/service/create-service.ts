import { RunningConsumer } from '../inbox/consumer.js'
import type { DeclareConsumer } from '../inbox/protocol.js'
import { parkedEvents } from '../operations/parked.js'
import { serviceStatus } from '../operations/status.js'
import { Relay } from '../outbox/relay.js'
import { type AnyOutgoing, OutboxWriter } from '../outbox/writer.js'
import { defaultLogger } from '../runtime/logger.js'
import { Monitor } from '../runtime/monitor.js'
import type { Running, Runtime } from '../runtime/runtime.js'
import { type Gauges, Metrics } from '../runtime/telemetry.js'
import { retryingConflicts } from '../runtime/transaction.js'
import { sagaOperations } from '../saga/operations.js'
import { Orchestrator } from '../saga/orchestrator.js'
import { Participants } from '../saga/participants.js'
import { systemEnvironment } from '../support/environment.js'
import { createLimiter, type Limiter } from '../support/limiter.js'
import { invalidOption } from '../support/settings.js'
import { DEFAULT_ANSWERS_MS, startCleanUp } from './clean-up.js'
import { Consumers } from './consumers.js'
import { checkHealth, drain, workLeft } from './health.js'
import { checkOptions, type ServiceOptions } from './options.js'
import type { Service } from './service.js'

/** Services that share a store share its connections too. */
const limiters = new WeakMap<object, Limiter>()

/** Makes a service. Nothing runs, and nothing is connected, until it is used or started. */
export function createService<Tx>(options: ServiceOptions<Tx>): Service<Tx> {
  checkOptions(options)
  const { name, store, broker, environment = systemEnvironment, logger = defaultLogger } = options
  const limiter = limiters.get(store) ?? createLimiter(store.concurrency)
  limiters.set(store, limiter)
  const runtime: Runtime<Tx> = {
    name,
    store,
    broker,
    environment,
    logger,
    monitor: new Monitor(name, environment, logger),
    metrics: new Metrics(),
    transaction: (work) => limiter(() => writer.transaction(work)),
  }
  const writer: OutboxWriter<Tx> = new OutboxWriter(runtime)
  const inTurn = createLimiter(1)
  let wanted = false
  let workers: (Running & { lookAtLanes?(): void })[] | undefined
  const checkNotStarted = (): void => {
    if (wanted) throw invalidOption(`Declare the consumers, participants and sagas of ${name} before it starts`)
  }
  const consumers = new Consumers<Tx>(name, checkNotStarted)
  const declare = consumers.declare.bind(consumers) as DeclareConsumer<Tx>
  const orchestrator = new Orchestrator({ ...runtime, writer }, declare)
  const answersMs = options.cleanUp === false ? Infinity : (options.cleanUp?.answersMs ?? DEFAULT_ANSWERS_MS)
  const participants = new Participants({ ...runtime, writer }, declare, answersMs)
  const consumerIds = (): string[] => consumers.definitions.map(({ id }) => id)

  const gauges = async (): Promise<Gauges> => {
    const { outbox, consumers, sagas } = await serviceStatus(store, undefined, name, environment.now())
    return { ...outbox, sagas, parked: consumers.reduce((sum, { parked }) => sum + parked, outbox.parked) }
  }

  const start = async (): Promise<void> => {
    await store.migrate()
    const stopReporting = runtime.metrics.report(name, gauges)
    workers = [{ stop: async () => stopReporting() }]
    workers.push(await orchestrator.start(), participants.start())
    for (const definition of consumers.definitions) workers.push(await RunningConsumer.start(runtime, definition))
    if (options.cleanUp !== false) workers.push(startCleanUp(runtime, consumerIds(), options.cleanUp ?? {}))
    if (options.relay !== false) writer.relay = new Relay(runtime, options.relay ?? {})
  }

  const stop = async (): Promise<void> => {
    const stopping = workers ?? []
    workers = undefined
    const outcomes = await Promise.allSettled(stopping.map((worker) => worker.stop()))
    // The relay goes last, to take along what the last handlers published.
    await writer.relay?.stop()
    writer.relay = undefined
    outcomes.push(...(await Promise.allSettled([broker.close(), store.close()])))
    runtime.monitor.clear()
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
  }

  return {
    name,
    consumer: (consumer, settings) => consumers.declare(consumer, settings),
    participant: (participant, settings) => participants.declare(participant, settings),
    saga(current, ...earlier) {
      checkNotStarted()
      return orchestrator.register(current, earlier)
    },
    sagas: sagaOperations(store, environment, { service: name, onChange: orchestrator.wake }),
    migrate: () => store.migrate(),
    start() {
      wanted = true
      return inTurn(async () => {
        if (workers) return
        await start().catch(async (error) => {
          wanted = false
          await Promise.allSettled([stop()])
          throw error
        })
      })
    },
    stop() {
      wanted = false
      return inTurn(stop)
    },
    transaction: (work) => retryingConflicts(writer, environment, async (tx) => work(tx)),
    publish: (tx, type, data, ...[settings]) => writer.publishOne(tx, { ...settings, type, data }),
    publishAll: (tx, events) => writer.publish(tx, events as readonly AnyOutgoing[]),
    drain: (settings = {}) =>
      drain(runtime, settings, async () => [
        ...workLeft(await serviceStatus(store, broker, name, environment.now()), consumerIds()),
        ...(await orchestrator.workLeft()),
      ]),
    status: () => serviceStatus(store, broker, name, environment.now()),
    counts: runtime.metrics.counts,
    health: () => checkHealth(runtime, workers !== undefined, options.stalledAfterMs ?? 60_000),
    parked: parkedEvents(store, environment, {
      service: name,
      onChange() {
        for (const worker of [writer.relay, ...(workers ?? [])]) worker?.lookAtLanes?.()
      },
    }),
  }
}
