import { EventsealError } from '../../contract/errors.js'
import { findLossy } from '../../outbox/serialise.js'

/** A value as it comes back from JSON: a `Date` is then a string. */
export type Stored<Value> = Value extends { toJSON(): infer Json }
  ? Json
  : Value extends (...parameters: never[]) => unknown
    ? undefined
    : Value extends object
      ? { [Field in keyof Value]: Stored<Value[Field]> }
      : Value

const MAX_LENGTH = 1_000_000

/** A value that a saga keeps, as JSON. `what` names it in the error for one that would not come back as it was. */
export function toJson(what: string, value: unknown): string {
  const lossy = findLossy(value)
  if (lossy)
    throw new EventsealError('SAGA_DATA_INVALID', `${what}${lossy.pointer && ` at ${lossy.pointer}`} ${lossy.problem}`)
  const text = JSON.stringify(value)
  if (text.length <= MAX_LENGTH) return text
  throw new EventsealError(
    'SAGA_DATA_TOO_LARGE',
    `${what} is ${text.length} characters of JSON, and a saga keeps at most ${MAX_LENGTH}. Pass a reference to it`,
  )
}

/** What later steps see of a step's result. */
export function stored(what: string, value: unknown): unknown {
  if (value === undefined) return undefined
  // `run: ({ tx }) => tx.query(...)` gives a driver's own object, whose methods nobody meant to keep.
  const isInstance =
    typeof value === 'object' &&
    value !== null &&
    Object.getPrototypeOf(value) !== Object.prototype &&
    !(Array.isArray(value) || Symbol.toStringTag in value)
  return JSON.parse(toJson(what, isInstance ? JSON.parse(JSON.stringify(value)) : value))
}
