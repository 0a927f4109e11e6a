/** Every error that eventseal raises. `code` is stable; messages hold no payload value and no credential. */
export class EventsealError extends Error {
  override readonly name: string = 'EventsealError'
  readonly code: string

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options)
    this.code = code
  }
}

/** An event does not fit its contract. Nothing was written. */
export class ContractViolationError extends EventsealError {
  override readonly name: string = 'ContractViolationError'
  readonly event: string
  /** The offending field, as a JSON pointer. */
  readonly pointer: string

  constructor(code: string, event: string, violation: Violation, part = 'payload') {
    super(code, `${event}: ${describeViolation(violation, part)}`)
    this.event = event
    this.pointer = violation.pointer
  }
}

/** Where a value breaks a schema, and how: `{ pointer: '/total', problem: 'must be an integer' }`. */
export interface Violation {
  readonly pointer: string
  readonly problem: string
}

/** A violation in words. `part` names what the pointer points into. */
export function describeViolation({ pointer, problem }: Violation, part = 'payload'): string {
  if (part === 'payload') return `${pointer || 'the payload'} ${problem}`
  return `the ${part}${pointer && ` at ${pointer}`} ${problem}`
}

export function hasCode(error: unknown, ...codes: string[]): error is EventsealError {
  return error instanceof EventsealError && codes.includes(error.code)
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ')
  return error instanceof Error ? error.message : String(error)
}
