import type { Delivery } from '../brokers/broker.js'
import type { ReceivedEvent } from '../contract/client.js'
import { isRuntimeHeader, type Opened, openEnvelope } from '../contract/envelope.js'
import { describeViolation, type Violation } from '../contract/errors.js'
import type { AnyEventType } from '../contract/event-type.js'
import { splitPointer } from '../contract/json.js'
import type { Shape } from '../contract/shape.js'
import { matchTopic } from '../contract/topic.js'
import { indexable, type LaneEvent, laneOf } from '../runtime/lanes.js'
import type { Protocol } from './protocol.js'

/** A delivery, identified and checked against its contract. With neither `event` nor `fault`, its type is not a wanted one. */
export interface Received extends LaneEvent {
  readonly source: string
  /** Its source, topic and key, which is also its lane unless a protocol gives it another. */
  readonly stream: string
  /** False if the producer gave no id, so that the place in the topic stands for one. */
  readonly hasOwnId: boolean
  readonly time: number
  readonly sequence: number | undefined
  readonly event?: ReceivedEvent
  readonly eventType?: AnyEventType
  /** Why no handler may have it. It holds no payload value. */
  readonly fault?: string
}

/** The event types that can appear on one topic. */
interface TopicTypes {
  readonly wanted: Map<string, AnyEventType[]>
  readonly all: AnyEventType[]
  readonly parameters: Map<AnyEventType, Record<string, unknown>>
}

/** The source of an event whose producer named none. */
const UNKNOWN_SOURCE = 'unknown'

/** Reads text as the shape wants it: a header or parameter that should not be a string was written as JSON. */
function coerce(shape: Shape | undefined, texts: Record<string, unknown>): Violation | undefined {
  for (const tried = new Set<string>(); ; ) {
    const violation = shape?.checkRead(texts)
    const [name] = splitPointer(violation?.pointer ?? '')
    if (name === undefined || tried.has(name) || typeof texts[name] !== 'string') return violation
    tried.add(name)
    try {
      texts[name] = JSON.parse(texts[name])
    } catch {
      return violation
    }
  }
}

function payloadOf(type: AnyEventType, opened: Opened): unknown {
  return type.cloudEvent ? opened.body : opened.data
}

function checkPayload(type: AnyEventType, opened: Opened): Violation | undefined {
  try {
    return type.payload.checkRead(payloadOf(type, opened))
  } catch (error) {
    if (error instanceof RangeError) return { pointer: '', problem: 'is nested too deeply to check' }
    throw error
  }
}

/** Turns deliveries into events of the wanted types. */
export class Receiver {
  readonly #wanted: readonly AnyEventType[]
  readonly #topics = new Map<string, TopicTypes>()
  readonly #protocol: Protocol | undefined

  constructor(wanted: readonly AnyEventType[], protocol?: Protocol) {
    this.#wanted = wanted
    this.#protocol = protocol
  }

  receive(delivery: Delivery): Received {
    const { topic, partition, offset, timestamp, key } = delivery
    const opened = openEnvelope(delivery.value, delivery.headers)
    const source = opened.source ?? UNKNOWN_SOURCE
    // With the timestamp, a topic that is deleted and made again does not repeat the ids of the old one.
    const id = opened.id ?? `${topic}:${partition}:${offset}:${timestamp}`
    const time = opened.time ?? timestamp
    const sequence = key === null ? undefined : (opened.sequence ?? undefined)
    const types = this.#typesOn(topic)
    const { eventType, type = '', fault } = this.#match(opened, types)
    const stream = laneOf(source, topic, key, id)
    const apart = this.#protocol?.laneOf?.(delivery, id)
    const lane = apart === undefined ? stream : indexable(source, apart)
    const hasOwnId = opened.id !== undefined
    if (!eventType) return { lane, stream, id, type, delivery, source, hasOwnId, time, sequence, fault }

    const headers: Record<string, unknown> = {}
    for (const name in delivery.headers) {
      if (!isRuntimeHeader(name) && name !== '__proto__') headers[name] = delivery.headers[name]
    }
    const violation = eventType.headers && coerce(eventType.headers, headers)
    if (violation) {
      const fault = `${eventType.name}: ${describeViolation(violation, 'headers')}`
      return { lane, stream, id, type, delivery, source, hasOwnId, time, sequence, fault }
    }
    const event: ReceivedEvent = {
      name: eventType.name,
      data: payloadOf(eventType, opened),
      id,
      source,
      topic,
      key: key ?? undefined,
      time: new Date(time),
      sequence,
      headers,
      parameters: types.parameters.get(eventType),
    }
    return { lane, stream, id, type, delivery, source, hasOwnId, time, sequence, event, eventType }
  }

  #match(opened: Opened, types: TopicTypes): { eventType?: AnyEventType; type?: string; fault?: string } {
    const { type } = opened
    const named = type === undefined ? undefined : types.wanted.get(type)
    // A CloudEvent whose schema leaves `type` open can be told only by its shape.
    const openTyped = named || type === undefined ? [] : types.all.filter((each) => each.cloudEvent)
    if (type !== undefined && !named && !openTyped.some((each) => !opened.fault && !checkPayload(each, opened)))
      return { type }
    if (opened.fault) return { type, fault: `The message ${opened.fault}` }

    const [only] = named?.length === 1 ? named : []
    if (only) {
      const violation = checkPayload(only, opened)
      return violation ? { type, fault: `${only.name}: ${describeViolation(violation)}` } : { type, eventType: only }
    }
    const candidates = named ?? (type === undefined ? types.all : openTyped)
    const fitting = candidates.filter((each) => !checkPayload(each, opened))
    const [fit] = fitting
    if (fit && fitting.length === 1) return { type: fit.type, eventType: this.#wanted.includes(fit) ? fit : undefined }
    const names = (fit ? fitting : candidates).map(({ name }) => name).join(', ')
    return { type, fault: `The message does not say which event it is, and fits ${fit ? 'each' : 'none'} of ${names}` }
  }

  #typesOn(topic: string): TopicTypes {
    const known = this.#topics.get(topic)
    if (known) return known
    const types: TopicTypes = { wanted: new Map(), all: [], parameters: new Map() }
    const families = new Set(this.#wanted.map(({ siblings }) => siblings))
    for (const type of new Set([...this.#wanted, ...[...families].flat()])) {
      const parameters = type.topics.map((template) => matchTopic(template, topic)).find(Boolean)
      if (!parameters || coerce(type.parameters, parameters)) continue
      types.all.push(type)
      types.parameters.set(type, Object.freeze(parameters))
      if (this.#wanted.includes(type)) types.wanted.set(type.type, [...(types.wanted.get(type.type) ?? []), type])
    }
    this.#topics.set(topic, types)
    return types
  }
}
