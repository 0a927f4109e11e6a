import { context, metrics, propagation, SpanStatusCode, trace } from '@opentelemetry/api'
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics'
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node'
import { expect, test } from 'vitest'
import { freshWorld } from '../support/runtime.js'
import { Echoed, publishSteps, Stepped } from '../support/steps.js'

const spans = new InMemorySpanExporter()
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }).register()

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}
const reader = new OnDemandReader()
metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }))

test('one trace runs from publish, through a later relay, to the handler and on to what that publishes', async () => {
  const { service } = await freshWorld('sqlite')
  const request = trace.getTracer('test').startSpan('request')
  const baggage = propagation.createBaggage({ correlation: { value: 'c-1' } })
  await context.with(propagation.setBaggage(trace.setSpan(context.active(), request), baggage), () =>
    publishSteps(service(), 'a1'),
  )

  const seen = []
  const look = () =>
    seen.push([
      trace.getActiveSpan().spanContext().traceId,
      propagation.getActiveBaggage().getEntry('correlation').value,
    ])
  const later = service()
  later
    .consumer('billing', { retryDelayMs: 1 })
    .on(Stepped, ({ data }, { tx, attempt }) => {
      look()
      if (attempt === 1) throw new Error('secret')
      return later.publish(tx, Echoed, data)
    })
    .on(Echoed, look)
  await later.start()
  await later.drain()
  expect(seen).toEqual(Array(3).fill([request.spanContext().traceId, 'c-1']))
  const finished = spans.getFinishedSpans()
  expect(finished.map(({ name, status }) => [name, status.code === SpanStatusCode.ERROR])).toEqual([
    ['create steps', false],
    ['process steps', true],
    ['create echoes', false],
    ['process steps', false],
    ['process echoes', false],
  ])
  expect(JSON.stringify(finished.map(({ attributes, events, status }) => [attributes, events, status]))).not.toContain(
    'secret',
  )
})

test('metrics give outcomes, and the backlog while no relay runs', async () => {
  const { service } = await freshWorld('sqlite')
  const [stuck, working] = [service({ name: 'stuck', relay: false }), service({ name: 'working' })]
  working
    .consumer('billing', { maxAttempts: 1 })
    .on(Stepped, ({ key }) => key === 'b' && Promise.reject(new Error('no')))
  for (const each of [stuck, working]) {
    await each.start()
    await publishSteps(each, 'a1 a2 b1')
  }
  await working.drain()
  const points = (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics.flatMap(
    ({ descriptor, dataPoints }) =>
      dataPoints.map(({ attributes, value }) => `${descriptor.name} ${Object.values(attributes).join(' ')} ${value}`),
  )
  expect(points).toEqual(
    expect.arrayContaining([
      'eventseal.outbox.backlog stuck 3',
      'eventseal.parked working 1',
      'eventseal.events working sent 3',
      'eventseal.events working/billing applied 2',
    ]),
  )
})
