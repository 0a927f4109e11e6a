import type { Violation } from './errors.js'
import type { JsonSchema } from './json.js'
import { producerSchema } from './producer-schema.js'
import { type Check, compileCheck } from './violation.js'

/** The validators for one part of an event: its payload, its headers or its topic's parameters. */
export interface Shape {
  /** The schema as a consumer reads it: self-contained JSON Schema 2020-12. */
  readonly schema: JsonSchema
  /** Why a consumer would refuse `value`, if it would. */
  checkRead(value: unknown): Violation | undefined
  /** Why a producer may not write `value`, if it may not. */
  checkWrite(value: unknown): Violation | undefined
}

/** Nothing is built until it is first used, so a service pays only for the events that it handles. */
export function defineShape(makeSchema: () => JsonSchema): Shape {
  return new LazyShape(makeSchema)
}

class LazyShape implements Shape {
  readonly #makeSchema: () => JsonSchema
  #schema: JsonSchema | undefined
  #read: Check | undefined
  #write: Check | undefined

  constructor(makeSchema: () => JsonSchema) {
    this.#makeSchema = makeSchema
  }

  get schema(): JsonSchema {
    this.#schema ??= this.#makeSchema()
    return this.#schema
  }

  checkRead(value: unknown): Violation | undefined {
    this.#read ??= compileCheck(this.schema)
    return this.#read(value)
  }

  checkWrite(value: unknown): Violation | undefined {
    this.#write ??= compileCheck(producerSchema(this.schema))
    return this.#write(value)
  }
}
