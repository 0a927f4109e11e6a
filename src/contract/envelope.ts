import { isObject } from './json.js'

/** The CloudEvents attributes that eventseal writes, in Kafka's binary mode. */
export interface Envelope {
  readonly id: string
  readonly source: string
  readonly type: string
  readonly time: number
  /** The `keysequence` extension. CloudEvents' own `sequence` is scoped to the source, not the key. */
  readonly sequence: number | null
}

export const JSON_CONTENT_TYPE = 'application/json'

/** The most bytes in an id, source, type or key. Each must fit a database index. */
export const MAX_ATTRIBUTE_BYTES = 800

const ATTRIBUTE_HEADERS = ['ce_specversion', 'ce_id', 'ce_source', 'ce_type', 'ce_time', 'ce_keysequence']
const SAGA_HEADERS = ['ce_sagacall', 'ce_sagarole', 'ce_sagaundoes']
const RUNTIME_HEADERS = new Set([
  ...ATTRIBUTE_HEADERS,
  ...SAGA_HEADERS,
  'content-type',
  'traceparent',
  'tracestate',
  'baggage',
])

/** True for a header that the runtime fills in, and that is no part of an event's own headers. */
export function isRuntimeHeader(name: string): boolean {
  return RUNTIME_HEADERS.has(name)
}

/** True for text that every store and broker gives back unchanged. */
export function isAttribute(value: unknown): value is string {
  if (typeof value !== 'string' || /[\0\p{Cs}]/u.test(value)) return false
  return value.length * 3 <= MAX_ATTRIBUTE_BYTES || Buffer.byteLength(value) <= MAX_ATTRIBUTE_BYTES
}

let formattedTime = Number.NaN
let formatted = ''

/** Events come in runs that share a millisecond, and formatting a date is the dearest part of their headers. */
function formatTime(time: number): string {
  if (time !== formattedTime) {
    formatted = new Date(time).toISOString()
    formattedTime = time
  }
  return formatted
}

/** An event's headers on the wire. `extra` is a JSON object of further headers. */
export function writeEnvelope(envelope: Envelope, extra: string | null): Record<string, string> {
  const headers: Record<string, string> = {
    'content-type': JSON_CONTENT_TYPE,
    ce_specversion: '1.0',
    ce_id: envelope.id,
    ce_source: envelope.source,
    ce_type: envelope.type,
    ce_time: formatTime(envelope.time),
  }
  if (envelope.sequence !== null) headers.ce_keysequence = String(envelope.sequence)
  return extra === null ? headers : Object.assign(headers, JSON.parse(extra))
}

/** A message from any producer: a CloudEvent in binary or structured mode, or bare JSON. */
export interface Opened extends Partial<Envelope> {
  /** The parsed value. */
  readonly body?: unknown
  /** The payload: the body, or its `data` in structured mode. */
  readonly data?: unknown
  /** What is wrong with the message, if anything. The attributes that are present are sound. */
  readonly fault?: string
}

const utf8 = new TextDecoder('utf-8', { fatal: true })

function parse(value: string | Uint8Array): unknown {
  return JSON.parse(typeof value === 'string' ? value : utf8.decode(value))
}

export function openEnvelope(value: string | Uint8Array | null, headers: Readonly<Record<string, unknown>>): Opened {
  let fault: string | undefined
  let body: unknown
  let data: unknown
  let structured: Record<string, unknown> | undefined
  try {
    if (value === null) fault = 'has no value: it is a tombstone'
    else body = data = parse(value)
    if (isObject(body) && isStructured(headers, body)) {
      structured = body
      data = typeof body.data_base64 === 'string' ? parse(Buffer.from(body.data_base64, 'base64')) : body.data
    }
  } catch {
    // The parser's own message quotes the payload.
    fault = 'is not JSON in UTF-8'
  }

  const attribute = (name: string, header: string): string | undefined => {
    const found = headers[header] ?? structured?.[name] ?? undefined
    const text = typeof found === 'number' ? String(found) : found
    if (text === undefined || (isAttribute(text) && text !== '')) return text
    fault ??= Array.isArray(text)
      ? `repeats the header ${header}`
      : `has a ${name} that is not text of 1 to ${MAX_ATTRIBUTE_BYTES} bytes without NUL`
    return undefined
  }
  const id = attribute('id', 'ce_id')
  const source = attribute('source', 'ce_source')
  const type = attribute('type', 'ce_type')
  const time = Date.parse(attribute('time', 'ce_time') ?? '')
  const sequence = Number(attribute('keysequence', 'ce_keysequence'))
  const identified = id !== undefined && source !== undefined
  if (!identified && (id ?? source ?? attribute('specversion', 'ce_specversion')) !== undefined) {
    fault ??= 'is a CloudEvent that lacks its id or source'
  }
  return {
    id: identified ? id : undefined,
    source,
    type,
    time: Number.isNaN(time) ? undefined : time,
    sequence: Number.isSafeInteger(sequence) ? sequence : null,
    body,
    data,
    fault,
  }
}

function isStructured(headers: Readonly<Record<string, unknown>>, body: Record<string, unknown>): boolean {
  const contentType = headers['content-type'] ?? headers['Content-Type']
  if (typeof contentType === 'string' && /^application\/cloudevents/i.test(contentType)) return true
  // Producers often write a whole CloudEvent and no headers.
  return headers.ce_id === undefined && body.specversion === '1.0' && 'id' in body && 'source' in body && 'type' in body
}
