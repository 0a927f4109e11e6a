import { Ajv2020, type ValidateFunction } from 'ajv/dist/2020.js'
import type { Violation } from './errors.js'
import type { JsonSchema } from './json.js'

/** The validators for one part of an event: its payload, its headers or its topic's parameters. */
export interface Shape {
  /** The schema as a consumer reads it: self-contained JSON Schema 2020-12. */
  readonly schema: JsonSchema
  /** Why a consumer would refuse `value`, if it would. */
  checkRead(value: unknown): Violation | undefined
  /** Why a producer may not write `value`, if it may not. */
  checkWrite(value: unknown): Violation | undefined
}

export function defineShape(schema: JsonSchema): Shape {
  let validate: ValidateFunction | undefined
  const check = (value: unknown): Violation | undefined => {
    validate ??= new Ajv2020({ strictSchema: false, ownProperties: true, logger: false }).compile(schema)
    if (validate(value)) return undefined
    const error = validate.errors?.[0]
    return { pointer: error?.instancePath ?? '', problem: error?.message ?? 'is invalid' }
  }
  return { schema, checkRead: check, checkWrite: check }
}
