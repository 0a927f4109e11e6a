import type { Broker } from '../brokers/broker.js'
import {
  isAttribute,
  isRuntimeHeader,
  JSON_CONTENT_TYPE,
  MAX_ATTRIBUTE_BYTES,
  writeEnvelope,
} from '../contract/envelope.js'
import { ContractViolationError, EventsealError, type Violation } from '../contract/errors.js'
import type { AnyEventType } from '../contract/event-type.js'
import { joinPointer, splitPointer, valueAt } from '../contract/json.js'
import type { Shape } from '../contract/shape.js'
import { fillTopic, hasParameters, matchTopic } from '../contract/topic.js'
import type { Runtime } from '../runtime/runtime.js'
import { tracePublish } from '../runtime/telemetry.js'
import type { NewEvent } from '../stores/store.js'
import { invalidOption, unknownOption } from '../support/settings.js'
import { findLossy } from './serialise.js'

/** `PublishOptions`, without the event's types. */
export interface AnyPublishOptions {
  readonly key?: string
  readonly topic?: string
  readonly headers?: unknown
  readonly parameters?: unknown
  /** Headers of the runtime's own, which no contract declares. */
  readonly extensions?: Readonly<Record<string, string>>
}

type Part = 'payload' | 'headers' | 'parameters'

/** Checks an event against its contract and the broker's limits, and gives the outbox row for it. */
export function newEvent<Tx>(
  { name: source, environment, broker }: Runtime<Tx>,
  type: AnyEventType,
  data: unknown,
  options: AnyPublishOptions = {},
): NewEvent {
  checkArguments(type, options)
  const payload = serialise(type, 'payload', data)
  const topic = topicOf(type, options, broker)
  const key = keyOf(type, payload.value, options.key)
  const headers = {
    ...contentHeaders(type, payload.value),
    ...ownHeaders(type, options.headers),
    ...options.extensions,
  }
  const event: NewEvent = {
    id: headers.ce_id ?? environment.newId(),
    source,
    topic,
    key,
    type: type.type,
    time: environment.now(),
    headers: null,
    payload: payload.text,
  }
  tracePublish(event, headers)
  if (Object.keys(headers).length > 0) event.headers = JSON.stringify(headers)
  checkSize(type, event, broker.maxMessageBytes)
  return event
}

/** The options travel in one object with the event and its payload. */
const FIELDS = new Set(['key', 'topic', 'headers', 'parameters', 'type', 'data', 'extensions'])

function checkArguments(type: AnyEventType, options: AnyPublishOptions): void {
  if (!type?.payload) {
    throw invalidOption(
      'Publishing takes a transaction, then an event from the generated code: publish(tx, Event, data), or publishAll(tx, [{ type: Event, data }])',
    )
  }
  for (const name in options) {
    if (!FIELDS.has(name))
      throw unknownOption(`Publishing ${type.name}`, name, ['key', 'topic', 'headers', 'parameters'])
  }
}

function violated(type: AnyEventType, part: Part, { pointer, problem }: Violation): ContractViolationError {
  if (part === 'payload') return new ContractViolationError('PAYLOAD_INVALID', type.name, { pointer, problem })
  const code = part === 'headers' ? 'HEADERS_INVALID' : 'PARAMETERS_INVALID'
  return new ContractViolationError(code, type.name, { pointer, problem }, part)
}

/** What is validated is the parsed text, so it is exactly what consumers will read. */
function serialise(type: AnyEventType, part: Part, input: unknown): { text: string; value: unknown } {
  const lossy = findLossy(input)
  if (lossy) throw violated(type, part, lossy)
  const text = JSON.stringify(input)
  const value: unknown = JSON.parse(text)
  const violation = (type[part] as Shape | undefined)?.checkWrite(value)
  if (violation) throw violated(type, part, violation)
  return { text, value }
}

function topicOf(type: AnyEventType, options: AnyPublishOptions, broker: Broker): string {
  const template = options.topic ?? type.topic
  if (!type.topics.includes(template)) {
    throw new EventsealError('TOPIC_INVALID', `${type.name} goes to ${type.topics.join(' or ')}, not to ${template}`)
  }
  const topic = hasParameters(template) ? withParameters(type, template, options.parameters) : template
  const problem = broker.checkTopic?.(topic)
  if (problem) throw new EventsealError('TOPIC_INVALID', `${type.name}: ${problem}`)
  return topic
}

function withParameters(type: AnyEventType, template: string, given: unknown): string {
  const { value } = serialise(type, 'parameters', given ?? {})
  const texts = new Map<string, string>()
  const topic = fillTopic(template, (name) => {
    const text = String(valueAt(value, [name]) ?? '')
    texts.set(name, text)
    return text
  })
  // A value that reads back differently would reach another topic's consumers, or none.
  const readBack = matchTopic(template, topic)
  for (const [name, text] of texts) {
    if (readBack?.[name] === text && isAttribute(topic)) continue
    const problem = `must be text that is not empty and has none of the separators in ${template}`
    throw violated(type, 'parameters', { pointer: joinPointer([name]), problem })
  }
  return topic
}

function keyOf(type: AnyEventType, payload: unknown, given: string | undefined): string | null {
  const invalid = (problem: string): Error =>
    new ContractViolationError('KEY_INVALID', type.name, { pointer: type.key ?? '', problem }, 'key')
  let key = given
  if (type.key !== undefined) {
    const found = valueAt(payload, splitPointer(type.key)) ?? undefined
    if (typeof found === 'object') throw invalid('must be a string, number or boolean')
    key = found === undefined ? given : String(found)
    if (given !== undefined && given !== key) throw invalid('differs from the key option. Leave the option out')
  }
  if (key === undefined) return null
  if (!isAttribute(key)) throw invalid(`must be well-formed text of at most ${MAX_ATTRIBUTE_BYTES} bytes, without NUL`)
  return key
}

/** A payload that is a whole CloudEvent goes out in structured mode, under its own identity. */
function contentHeaders(type: AnyEventType, payload: unknown): Record<string, string> {
  if (type.cloudEvent) {
    const [id, source] = [valueAt(payload, ['id']), valueAt(payload, ['source'])]
    const identity: Record<string, string> =
      id && source && isAttribute(id) && isAttribute(source) ? { ce_id: id, ce_source: source } : {}
    return { 'content-type': 'application/cloudevents+json', ...identity }
  }
  if (type.contentType === JSON_CONTENT_TYPE) return {}
  if (/json/i.test(type.contentType)) return { 'content-type': type.contentType }
  throw new EventsealError(
    'CONTENT_TYPE_UNSUPPORTED',
    `${type.name} is declared as ${type.contentType}, and eventseal writes only JSON`,
  )
}

/** Headers travel as text: a value of another type is written as JSON. */
function ownHeaders(type: AnyEventType, given: unknown): Record<string, string> {
  const headers: Record<string, string> = {}
  if (given === undefined && !type.headers) return headers
  for (const [name, value] of Object.entries(serialise(type, 'headers', given ?? {}).value as object)) {
    if (isRuntimeHeader(name)) {
      throw violated(type, 'headers', { pointer: joinPointer([name]), problem: 'is set by eventseal. Leave it out' })
    }
    headers[name] = typeof value === 'string' ? value : JSON.stringify(value)
  }
  return headers
}

function checkSize(type: AnyEventType, event: NewEvent, limit: number): void {
  // UTF-8 takes at most three bytes for each UTF-16 unit, so most events need no counting.
  if ((event.payload.length + (event.headers?.length ?? 0)) * 3 + 4 * MAX_ATTRIBUTE_BYTES < limit) return
  const headers = writeEnvelope({ ...event, sequence: Number.MAX_SAFE_INTEGER }, event.headers)
  const bytes = [event.payload, event.key ?? '', ...Object.entries(headers).flat()].reduce(
    (sum, text) => sum + Buffer.byteLength(text),
    0,
  )
  if (bytes <= limit) return
  throw new EventsealError(
    'EVENT_TOO_LARGE',
    `${type.name} is ${bytes} bytes with its headers, and the broker takes ${limit}. Store the content elsewhere, and publish a reference to it`,
  )
}
