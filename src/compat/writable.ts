import { type Definitions, nameOfReference, withDefinitions } from '../contract/definitions.js'
import { isObject, type JsonSchema, type SchemaObject } from '../contract/json.js'
import { isAnnotation, producerSchema } from '../contract/producer-schema.js'
import { propertySchema, requiredNames, schemasIn } from '../contract/schema-parts.js'
import { mapSubschemas } from '../contract/subschemas.js'
import type { Finding } from '../schema/model.js'
import { findingAt } from './findings.js'
import { fingerprint } from './fingerprint.js'
import type { LoadedEvent } from './snapshot.js'

/**
 * Every claim about the values of an empty set holds, so such an event would pass the gate whatever it said. One that
 * is `unchanged` needs no such claim, so the commonest cause in real documents, an overlapping `oneOf`, is then a warning.
 */
export async function unwritableEvents(
  events: readonly LoadedEvent[],
  unchanged: ReadonlySet<LoadedEvent> = new Set(),
): Promise<Finding[]> {
  const known = new Map<string, boolean>()
  const isEmpty = async (schema: JsonSchema, definitions: Definitions): Promise<boolean> => {
    const key = fingerprint(schema, definitions)
    if (!known.has(key)) {
      const { inhabitant } = await import('./prover/index.js')
      known.set(key, inhabitant(producerSchema(withDefinitions(schema, definitions))).verdict === 'empty')
    }
    return known.get(key) as boolean
  }
  const isUnwritable = async (root: JsonSchema, definitions: Definitions): Promise<boolean> => {
    for (const doubt of doubtsIn(root, definitions))
      if (await isEmpty(doubt, definitions)) return isEmpty(root, definitions)
    return false
  }

  const findings: Finding[] = []
  for (const event of events) {
    const { name, model } = event
    for (const part of ['payload', 'headers'] as const) {
      const loaded = model[part]
      if (!loaded || !(await isUnwritable(loaded.root, loaded.definitions))) continue
      const { $defs = {}, ...root } = withAnyOf(loaded.schema)
      const overlaps = !(await isEmpty(root, $defs as Definitions))
      const cause = overlaps
        ? `whatever fits one branch of a oneOf in its ${part} also fits another.\nGive each branch a required field of its own, or use anyOf.`
        : `no value satisfies the schema of its ${part}.\nLook for keywords that contradict each other, or a required field that a closed object leaves out.`
      const { inhabitant } = await import('./prover/index.js')
      const isReadable = (): boolean => inhabitant(loaded.schema).verdict === 'inhabited'
      const severity = overlaps && unchanged.has(event) && isReadable() ? 'warning' : 'error'
      const message = `${name}: no producer could write this event, since ${cause}`
      findings.push(findingAt(loaded.placeOf(''), severity, 'event-unwritable', message, name))
    }
  }
  return findings
}

function withAnyOf(schema: JsonSchema): SchemaObject {
  if (!isObject(schema)) return { allOf: [schema] }
  const { oneOf, ...rest } = mapSubschemas(schema, (inner) => (isObject(inner) ? withAnyOf(inner) : inner))
  return oneOf === undefined ? rest : { ...rest, allOf: [...schemasIn(rest.allOf), { anyOf: oneOf }] }
}

/** Bounds the depth of the walk. */
const MAX_NODES = 500
const RANGES = [
  ['minItems', 'maxItems'],
  ['minLength', 'maxLength'],
  ['minimum', 'maximum'],
] as const
const LISTS = ['const', 'enum', 'x-extensible-enum']
const PLAIN = new Set<string>(['type', 'properties', 'required', 'additionalProperties', 'items', ...RANGES.flat()])

/**
 * The subschemas that the prover must be asked about: if each of them has a value, so has `schema`. An everyday schema
 * leaves none, which spares loading the prover, and the few that others leave are mostly shared between events.
 */
export function doubtsIn(
  schema: JsonSchema,
  definitions: Definitions,
  seen = new Map<JsonSchema, boolean>(),
): JsonSchema[] {
  if (!isObject(schema)) return schema ? [] : [schema]
  // One that was finished has given its doubts already. One that was not requires itself.
  if (seen.has(schema)) return seen.get(schema) ? [] : [schema]
  if (seen.size > MAX_NODES) return [schema]
  const below = (inner: unknown): JsonSchema[] => doubtsIn((inner ?? true) as JsonSchema, definitions, seen)
  const keywords = Object.keys(schema).filter((keyword) => !isAnnotation(keyword))
  const [first = '', ...others] = keywords.filter((keyword) => keyword !== 'type')
  if (others.length === 0 && first === 'format') return []
  if (others.length === 0 && LISTS.includes(first)) {
    const values = first === 'const' ? [schema.const] : (schema[first] as unknown[])
    return (schema.type ?? 'string') === 'string' && values.some((value) => typeof value === 'string') ? [] : [schema]
  }
  const isReference = keywords.length === 1 && first === '$ref'
  const isPlain = keywords.every((keyword) => PLAIN.has(keyword)) && RANGES.every((range) => hasRoom(schema, range))
  if (!isReference && !isPlain) return [schema]

  seen.set(schema, false)
  const needed = [
    ...(isReference ? [definitions[nameOfReference(String(schema.$ref))]] : []),
    ...(schema.minItems ? [schema.items] : []),
    ...requiredNames(schema).map((name) => propertySchema(schema, name) ?? schema.additionalProperties),
  ]
  const doubts = needed.flatMap(below)
  seen.set(schema, true)
  return doubts
}

function hasRoom(schema: SchemaObject, [low, high]: (typeof RANGES)[number]): boolean {
  return Math.ceil(Number(schema[low] ?? -Infinity)) <= Number(schema[high] ?? Infinity)
}
