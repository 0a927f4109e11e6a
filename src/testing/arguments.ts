import type { AnyEventType } from '../contract/event-type.js'
import { invalidOption } from '../support/settings.js'

// Tests are often run with no type check, so the kit checks what the types say.

export function checkNamed(method: string, name: unknown, work: unknown): void {
  if (typeof name !== 'string' || typeof work !== 'function')
    throw invalidOption(`${method} takes a name and a function`)
}

export function checkTypes(method: string, types: readonly AnyEventType[]): readonly AnyEventType[] {
  if (types.length > 0 && types.every((type) => type?.payload)) return types
  throw invalidOption(`${method} needs events from the generated code, such as OrderCreated`)
}

export function checkDuration(ms: number): number {
  if (Number.isFinite(ms) && ms >= 0) return ms
  throw invalidOption(`The clock moves by a number of milliseconds, 0 or more, so ${ms} will not do`)
}
