import { type Definitions, nameOfReference } from '../contract/definitions.js'
import { isObject, type JsonSchema, type SchemaObject } from '../contract/json.js'
import { isAnnotation, producerSchema } from '../contract/producer-schema.js'
import { propertySchema, requiredNames } from '../contract/schema-parts.js'
import type { Finding } from '../schema/model.js'
import { findingAt } from './findings.js'
import { type LoadedEvent, schemaOf } from './snapshot.js'

/** Every claim about the values of an empty set holds, so such an event would pass the gate whatever it said. */
export async function unwritableEvents(events: readonly LoadedEvent[]): Promise<Finding[]> {
  const findings: Finding[] = []
  for (const event of events) {
    for (const part of ['payload', 'headers'] as const) {
      const loaded = event.model[part]
      if (!loaded || isPlainlyWritable(loaded.root, loaded.definitions)) continue
      const { inhabitant } = await import('./prover/index.js')
      if (inhabitant(producerSchema(schemaOf(event, part) ?? true)).verdict !== 'empty') continue
      const message =
        `${event.name}: no producer could write this event, since no value satisfies the schema of its ${part}.\n` +
        'Look for keywords that contradict each other, a required field that a closed object leaves out, or branches of a oneOf that always match together.'
      findings.push(findingAt(loaded.placeOf(''), 'error', 'event-unwritable', message, event.name))
    }
  }
  return findings
}

/** The keywords that `isPlainlyWritable` understands. */
const PLAIN = new Set(
  'type properties required additionalProperties items minItems maxItems minLength maxLength minimum maximum format enum const x-extensible-enum'.split(
    ' ',
  ),
)

/** True for the everyday schemas whose required fields can plainly be filled in. It spares loading the prover. */
export function isPlainlyWritable(schema: JsonSchema, definitions: Definitions, depth = 0): boolean {
  if (!isObject(schema)) return schema
  const keywords = Object.keys(schema).filter((keyword) => !isAnnotation(keyword))
  const below = (inner: unknown): boolean =>
    depth < 8 && isPlainlyWritable((inner ?? true) as JsonSchema, definitions, depth + 1)
  if (keywords.length === 1 && typeof schema.$ref === 'string') return below(definitions[nameOfReference(schema.$ref)])
  if (!keywords.every((keyword) => PLAIN.has(keyword))) return false
  const values = 'const' in schema ? [schema.const] : (schema.enum ?? schema['x-extensible-enum'])
  if (Array.isArray(values)) {
    const fits = (value: unknown): boolean => typeof value === 'string' && (schema.type ?? 'string') === 'string'
    return keywords.length === ('type' in schema ? 2 : 1) && values.some(fits)
  }
  if ('format' in schema && keywords.length > ('type' in schema ? 2 : 1)) return false
  return (
    ['minItems maxItems', 'minLength maxLength', 'minimum maximum'].every((pair) => hasRoom(schema, pair.split(' '))) &&
    (!schema.minItems || below(schema.items)) &&
    requiredNames(schema).every((name) => below(propertySchema(schema, name) ?? schema.additionalProperties))
  )
}

function hasRoom(schema: SchemaObject, [low = '', high = '']: string[]): boolean {
  return Math.ceil(Number(schema[low] ?? -Infinity)) <= Number(schema[high] ?? Infinity)
}
