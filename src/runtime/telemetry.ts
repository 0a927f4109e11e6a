import {
  type Attributes,
  type Counter,
  context,
  type Histogram,
  metrics,
  propagation,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api'

/** What became of events, counted since the service was created. */
export interface Counts {
  sent: number
  applied: number
  /** Deliveries of events that the consumer had already had. */
  duplicate: number
  /** Events of a type that the consumer has no handler for. */
  unhandled: number
  stale: number
  /** Attempts that failed. */
  failed: number
  parked: number
}

export interface Gauges {
  backlog: number
  oldestUnsentAgeMs: number
  parked: number
  sagas: Record<'queued' | 'running' | 'compensating' | 'needsAttention' | 'stranded', number>
}

interface Traced {
  readonly id: string
  readonly topic: string
  readonly type: string
}

const tracer = trace.getTracer('eventseal')

function attributes(event: Traced, operation: string): Attributes {
  return {
    'messaging.operation.type': operation,
    'messaging.destination.name': event.topic,
    'messaging.message.id': event.id,
    'cloudevents.event_type': event.type,
  }
}

/** Records that an event was published, and adds the trace's context to its headers. */
export function tracePublish(event: Traced, headers: Record<string, string>): void {
  const span = tracer.startSpan(`create ${event.topic}`, {
    kind: SpanKind.PRODUCER,
    attributes: attributes(event, 'create'),
  })
  propagation.inject(trace.setSpan(context.active(), span), headers)
  span.end()
}

/** Runs a handler within the trace of the event's publisher. */
export async function traceHandler(
  event: Traced,
  headers: object,
  consumer: string,
  run: () => unknown,
): Promise<void> {
  const parent = propagation.extract(ROOT_CONTEXT, headers)
  const span = tracer.startSpan(`process ${event.topic}`, { kind: SpanKind.CONSUMER }, parent)
  if (span.isRecording())
    span.setAttributes({ ...attributes(event, 'process'), 'messaging.consumer.group.name': consumer })
  try {
    await context.with(trace.setSpan(parent, span), run)
  } catch (error) {
    // A handler's error may quote the payload, so the span gets none of it.
    span.setStatus({ code: SpanStatusCode.ERROR })
    throw error
  } finally {
    span.end()
  }
}

/** A service's counts, kept for its status and reported through the OpenTelemetry API. */
export class Metrics {
  readonly counts: Counts = { sent: 0, applied: 0, duplicate: 0, unhandled: 0, stale: 0, failed: 0, parked: 0 }
  #instruments: { events: Counter; delay: Histogram } | undefined

  add(owner: string, outcome: keyof Counts, count: number): void {
    if (count === 0) return
    this.counts[outcome] += count
    this.#instruments?.events.add(count, { owner, outcome })
  }

  /** Records how long the oldest event of a batch took from `publish` to its owner. */
  delay(owner: string, ms: number): void {
    this.#instruments?.delay.record(Math.max(0, ms) / 1000, { owner })
  }

  /** Starts reporting, until the returned function is called. `read` runs only when an SDK collects. */
  report(service: string, read: () => Promise<Gauges>): () => void {
    const meter = metrics.getMeter('eventseal')
    this.#instruments = {
      events: meter.createCounter('eventseal.events', { description: 'Events, by owner and outcome' }),
      delay: meter.createHistogram('eventseal.delay', { description: 'Time since publish', unit: 's' }),
    }
    const backlog = meter.createObservableGauge('eventseal.outbox.backlog')
    const age = meter.createObservableGauge('eventseal.outbox.oldest_age', { unit: 's' })
    const parked = meter.createObservableGauge('eventseal.parked')
    const sagas = meter.createObservableGauge('eventseal.sagas')
    const flagged = meter.createObservableGauge('eventseal.sagas.needing_attention')
    const stranded = meter.createObservableGauge('eventseal.sagas.stranded')
    const gauges = [backlog, age, parked, sagas, flagged, stranded]
    const observe: Parameters<typeof meter.addBatchObservableCallback>[0] = async (result) => {
      const now = await read()
      result.observe(backlog, now.backlog, { service })
      result.observe(age, now.oldestUnsentAgeMs / 1000, { service })
      result.observe(parked, now.parked, { service })
      for (const state of ['queued', 'running', 'compensating'] as const)
        result.observe(sagas, now.sagas[state], { service, state })
      result.observe(flagged, now.sagas.needsAttention, { service })
      result.observe(stranded, now.sagas.stranded, { service })
    }
    meter.addBatchObservableCallback(observe, gauges)
    return () => meter.removeBatchObservableCallback(observe, gauges)
  }
}
