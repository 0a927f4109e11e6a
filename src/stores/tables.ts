import type { Table } from './rows.js'

export interface OutboxRow {
  /** Never reused. Within a source, topic and key, its order is commit order. The store assigns it. */
  position: number
  id: string
  source: string
  topic: string
  key: string | null
  sequence: number | null
  type: string
  time: number
  /** A JSON object of the headers beyond those that the other columns give. */
  headers: string | null
  payload: string
  /** When the broker acknowledged the event, or the relay moved it to the held events. */
  sent_at: number | null
}

export const outbox: Table<OutboxRow> = {
  name: 'eventseal_outbox',
  columns: {
    position: 'integer',
    id: 'text',
    source: 'text',
    topic: 'text',
    key: 'text?',
    sequence: 'integer?',
    type: 'text',
    time: 'integer',
    headers: 'text?',
    payload: 'text',
    sent_at: 'integer?',
  },
  primaryKey: ['position'],
  indexes: [
    { name: 'unsent', columns: ['source', 'position'], only: { column: 'sent_at', isNull: true } },
    { name: 'sent', columns: ['sent_at'], only: { column: 'sent_at', isNull: false } },
  ],
}

/** The last sequence given out for each key. Never reset. */
export const counters: Table<{ source: string; topic: string; key: string; sequence: number }> = {
  name: 'eventseal_counters',
  columns: { source: 'text', topic: 'text', key: 'text', sequence: 'integer' },
  primaryKey: ['source', 'topic', 'key'],
}

export interface LeaseRow {
  name: string
  /** Grows each time the lease changes hands. */
  token: number
  expires_at: number
}

export const leases: Table<LeaseRow> = {
  name: 'eventseal_leases',
  columns: { name: 'text', token: 'integer', expires_at: 'integer' },
  primaryKey: ['name'],
}

/** An outbox whose broker keeps a receipt for it. `id` names that receipt, which holds no time after `kept_before`. */
export const receipts: Table<{ source: string; id: string; kept_before: number }> = {
  name: 'eventseal_receipts',
  columns: { source: 'text', id: 'text', kept_before: 'integer' },
  primaryKey: ['source'],
}

/** An event that a consumer has applied, dropped as stale, or taken into its held events. */
export interface InboxRow {
  consumer: string
  source: string
  id: string
  /** Where the event stands in its stream, as JSON. Clean-up turns it into a mark. */
  origin: string
  seen_at: number
}

export const inbox: Table<InboxRow> = {
  name: 'eventseal_inbox',
  columns: { consumer: 'text', source: 'text', id: 'text', origin: 'text', seen_at: 'integer' },
  primaryKey: ['consumer', 'source', 'id'],
  indexes: [{ name: 'age', columns: ['consumer', 'seen_at'] }],
}

/** How far along a stream a consumer has forgotten its inbox rows, or has applied events. */
export interface MarkRow {
  consumer: string
  kind: 'forgotten' | 'applied'
  stream: string
  ordinal: string
  time: number
}

export const marks: Table<MarkRow> = {
  name: 'eventseal_marks',
  columns: { consumer: 'text', kind: 'text', stream: 'text', ordinal: 'text', time: 'integer' },
  primaryKey: ['consumer', 'kind', 'stream'],
}

/** A key whose first held event could not be handled or sent. Its later events queue behind that one. */
export interface LaneRow {
  /** A consumer (`service/consumer`), or a relay (`service`). */
  owner: string
  lane: string
  /** When the first event is tried next. Null while it is parked. */
  due_at: number | null
  /** The position that the next held event takes. */
  next_position: number
  /** The rest describes the first event. */
  position: number
  id: string
  type: string
  topic: string
  key: string | null
  attempts: number
  error_code: string | null
  error: string | null
  failed_at: number | null
}

export const lanes: Table<LaneRow> = {
  name: 'eventseal_lanes',
  columns: {
    owner: 'text',
    lane: 'text',
    due_at: 'integer?',
    next_position: 'integer',
    position: 'integer',
    id: 'text',
    type: 'text',
    topic: 'text',
    key: 'text?',
    attempts: 'integer',
    error_code: 'text?',
    error: 'text?',
    failed_at: 'integer?',
  },
  primaryKey: ['owner', 'lane'],
  indexes: [
    { name: 'due', columns: ['owner', 'due_at'] },
    { name: 'id', columns: ['id'] },
  ],
}

/** An event in a lane, with its original bytes. */
export interface HeldRow {
  owner: string
  lane: string
  position: number
  /** The message's topic, partition, offset, timestamp, key and headers, as JSON. */
  envelope: string
  value: Uint8Array | null
}

export const held: Table<HeldRow> = {
  name: 'eventseal_held',
  columns: { owner: 'text', lane: 'text', position: 'integer', envelope: 'text', value: 'bytes?' },
  primaryKey: ['owner', 'lane', 'position'],
}

/** An event type that some instance of a consumer handles. */
export interface HandlerRow {
  consumer: string
  topic: string
  type: string
  registered_at: number
  seen_at: number
}

export const handlers: Table<HandlerRow> = {
  name: 'eventseal_handlers',
  columns: { consumer: 'text', topic: 'text', type: 'text', registered_at: 'integer', seen_at: 'integer' },
  primaryKey: ['consumer', 'topic', 'type'],
}
