import { sample as sampleOf } from '../compat/prover/index.js'
import { ContractViolationError, EventsealError, hasCode } from '../contract/errors.js'
import type { AnyEventType, DataOf } from '../contract/event-type.js'
import { isObject, type JsonSchema, type SchemaObject } from '../contract/json.js'
import { producerSchema } from '../contract/producer-schema.js'
import { checkSettings } from '../support/settings.js'
import { checkTypes } from './arguments.js'
import type { Overrides } from './kit.js'

function merge(base: unknown, overrides: unknown): unknown {
  if (!isObject(overrides) || 'toJSON' in overrides) return overrides
  const fields = new Map(Object.entries(isObject(base) ? base : {}))
  for (const [name, value] of Object.entries(overrides)) {
    if (value === undefined) fields.delete(name)
    else fields.set(name, merge(fields.get(name), value))
  }
  return Object.fromEntries(fields)
}

/** The values that have these overrides. */
function having(overrides: unknown): JsonSchema {
  if (overrides === undefined) return false
  if (!isObject(overrides) || 'toJSON' in overrides) return { const: JSON.parse(JSON.stringify(overrides)) }
  const entries = Object.entries(overrides)
  return {
    type: 'object',
    required: entries.flatMap(([name, value]) => (value === undefined ? [] : name)),
    properties: Object.fromEntries(entries.map(([name, value]) => [name, having(value)])),
  }
}

/** Drawing takes milliseconds, and each schedule of a simulation asks again. */
const drawn = new WeakMap<AnyEventType, Map<string, unknown>>()
const MAX_REMEMBERED = 1000

/** A payload that also fits `wanted`, if there is one. */
function draw(type: AnyEventType, wanted: JsonSchema, seed: number): unknown {
  const known = drawn.get(type) ?? new Map<string, unknown>()
  const key = JSON.stringify([wanted, seed])
  if (known.has(key)) return structuredClone(known.get(key))
  const schema = producerSchema(type.payload.schema)
  const { allOf = [], ...rest } = (isObject(schema) ? schema : { allOf: [schema] }) as SchemaObject
  let payload: unknown
  try {
    payload = sampleOf({ ...rest, allOf: [...(allOf as JsonSchema[]), wanted] }, { seed })
  } catch (error) {
    if (!hasCode(error, 'SAMPLE_IMPOSSIBLE')) throw error
  }
  if (known.size < MAX_REMEMBERED) drawn.set(type, known.set(key, payload))
  return structuredClone(payload)
}

/**
 * A payload that a producer may publish, made from the contract. The same seed, by default 1, gives the same payload.
 * The other fields are chosen to fit the overrides, so overriding a union's tag picks its branch.
 *
 * @throws {ContractViolationError} if no valid payload has the overrides.
 */
export function sample<Type extends AnyEventType>(
  type: Type,
  overrides?: Overrides<DataOf<Type>>,
  options: { seed?: number } = {},
): DataOf<Type> {
  checkTypes('sample', [type])
  checkSettings('sample', options, { seed: 0 })
  const { seed = 1 } = options
  const base = draw(type, true, seed)
  if (overrides === undefined) {
    if (base !== undefined) return base
    throw new EventsealError(
      'SAMPLE_IMPOSSIBLE',
      `No payload of ${type.name} could be found. Give one as the overrides`,
    )
  }

  const merged = merge(base, overrides)
  const violation = type.payload.checkWrite(JSON.parse(JSON.stringify(merged)))
  if (!violation) return merged
  const fitting = draw(type, having(overrides), seed)
  if (fitting !== undefined) return merge(fitting, overrides)
  throw new ContractViolationError('PAYLOAD_INVALID', type.name, violation)
}
