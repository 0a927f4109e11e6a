import type { Delivery } from '../../brokers/broker.js'
import { type AnyEventType, defineEvent } from '../../contract/event-type.js'

/** On a command, and echoed on its reply: `service/saga id/serial/time`. A repeat of a command has the same one. */
export const CALL = 'ce_sagacall'
/** On a command that must be answered however long that takes: `final` from the pivot on, or `compensation`. */
export const ROLE = 'ce_sagarole'
/** On the compensation of a command that was never answered: that command's call, event id and type, as JSON. */
export const UNDOES = 'ce_sagaundoes'
/** On the reply to a command that no saga sent: the command's id. */
export const CAUSE = 'ce_causationid'

export interface CallId {
  readonly service: string
  readonly sagaId: string
  readonly serial: number
  /** When the command was first sent. It also tells a saga from one that had its key before a database was restored. */
  readonly time: number
}

/** A command whose fate the saga does not know. */
export interface Doubt {
  readonly call: string
  readonly event: string
  readonly type: string
}

export function formatCall({ service, sagaId, serial, time }: CallId): string {
  return `${service}/${sagaId}/${serial}/${time}`
}

export function parseCall(text: unknown): CallId | undefined {
  const match =
    typeof text === 'string' ? /^([\w.:@-]{1,100})\/([\da-f]{32})\/(\d{1,15})\/(\d{1,15})$/.exec(text) : null
  if (!match) return undefined
  const [, service = '', sagaId = '', serial, time] = match
  return { service, sagaId, serial: Number(serial), time: Number(time) }
}

export function headerOf({ headers }: Delivery, name: string): string | undefined {
  const value = headers[name]
  return value === undefined ? undefined : String(value)
}

export const NOTHING_TO_UNDO = 'eventseal.NothingToUndo'

/** A participant's answer, on the reply topic, to the compensation of a command that never took effect. */
export function nothingToUndo(topic: string): AnyEventType {
  const payload = { type: 'object', required: ['nothingToUndo'], properties: { nothingToUndo: { const: true } } }
  return defineEvent({ name: NOTHING_TO_UNDO, topic, payload })
}
