import { isObject, type JsonSchema, type SchemaObject, splitPointer, valueAt } from './json.js'
import { isSchema } from './subschemas.js'
import { compilePattern, valueKey } from './values.js'

// A "part" is one schema object among those that describe the same value, through $ref, allOf, unions and conditions.

export function schemasIn(list: unknown): JsonSchema[] {
  return Array.isArray(list) ? list.filter(isSchema) : []
}

export function entriesOf(map: unknown): [string, JsonSchema][] {
  return Object.entries(isObject(map) ? map : {}).filter((entry): entry is [string, JsonSchema] => isSchema(entry[1]))
}

/** The JSON pointer of a `$ref` into the same schema. */
function refPointer(ref: string): string {
  return decodeURIComponent(ref.slice(1))
}

export function refTarget(root: JsonSchema, ref: unknown): JsonSchema | undefined {
  const target = typeof ref === 'string' ? valueAt(root, splitPointer(refPointer(ref))) : undefined
  return isSchema(target) ? target : undefined
}

/** `nodes`, and all that applies whenever they do. */
export function certainParts(root: JsonSchema, nodes: readonly unknown[]): SchemaObject[] {
  return reach(nodes, (part) => [refTarget(root, part.$ref), ...schemasIn(part.allOf)])
}

/** `nodes`, and all that may apply when they do: branches of unions and conditions too. */
export function possibleParts(root: JsonSchema, nodes: readonly unknown[]): SchemaObject[] {
  return reach(nodes, (part) => [
    refTarget(root, part.$ref),
    ...[part.allOf, part.anyOf, part.oneOf].flatMap(schemasIn),
    ...(part.if === undefined ? [] : [part.if, part.then, part.else]),
    ...entriesOf(part.dependentSchemas).map(([, schema]) => schema),
  ])
}

/** `nodes`, and all the parts that `next` leads to, each once. */
export function reach(nodes: readonly unknown[], next: (part: SchemaObject) => unknown[]): SchemaObject[] {
  const parts = new Set(nodes.filter(isObject))
  for (const part of parts) for (const node of next(part)) if (isObject(node)) parts.add(node)
  return [...parts]
}

export function requiredNames(part: SchemaObject): string[] {
  return Array.isArray(part.required) ? part.required : []
}

export function declaredNames(part: SchemaObject): string[] {
  return [...Object.keys(part.properties ?? {}), ...requiredNames(part)]
}

export function propertySchema(part: SchemaObject, name: string): JsonSchema | undefined {
  return valueAt(part, ['properties', name]) as JsonSchema | undefined
}

export function patternSchemas(part: SchemaObject, name: string): JsonSchema[] {
  return entriesOf(part.patternProperties).flatMap(([source, schema]) =>
    compilePattern(source).test(name) ? [schema] : [],
  )
}

/** The subschemas of `part` that apply to its field `name`. */
export function fieldSchemas(part: SchemaObject, name: string): JsonSchema[] {
  const named = [propertySchema(part, name), ...patternSchemas(part, name)].filter(isSchema)
  return named.length > 0 ? named : [part.additionalProperties].filter(isSchema)
}

/** The subschema of `part` that applies to its item at `index`. */
export function itemSchema(part: SchemaObject, index: number): JsonSchema | undefined {
  return schemasIn(part.prefixItems)[index] ?? (part.items as JsonSchema | undefined)
}

/** A map, or an object that says `additionalProperties: true`. */
export function invitesOtherFields(part: SchemaObject): boolean {
  return Boolean(part.additionalProperties ?? part.unevaluatedProperties)
}

const TYPES = ['null', 'boolean', 'number', 'string', 'array', 'object']

/** What is plain to see about the values that satisfy all of some parts. */
export interface Outline {
  readonly types: readonly string[]
  readonly required: ReadonlySet<string>
  /** For each field that is held to a list of values, their keys. */
  readonly tags: ReadonlyMap<string, readonly string[]>
}

export function outline(root: JsonSchema, parts: readonly SchemaObject[]): Outline {
  const allows = (part: SchemaObject, type: string): boolean =>
    part.type === undefined || [part.type].flat().some((name) => (name === 'integer' ? 'number' : name) === type)
  const tags = new Map<string, string[]>()
  for (const [name, schema] of parts.flatMap((part) => entriesOf(part.properties))) {
    for (const field of certainParts(root, [schema])) {
      const values = 'const' in field ? [field.const] : field.enum
      if (!Array.isArray(values)) continue
      const keys = new Set(values.map(valueKey))
      tags.set(name, tags.get(name)?.filter((key) => keys.has(key)) ?? [...keys])
    }
  }
  return {
    types: TYPES.filter((type) => parts.every((part) => allows(part, type))),
    required: new Set(parts.flatMap(requiredNames)),
    tags,
  }
}

/** True only when no value fits both: they differ in type, or in a required field that tells them apart. */
export function areDisjoint(a: Outline, b: Outline): boolean {
  const shared = a.types.filter((type) => b.types.includes(type))
  if (shared.length === 0) return true
  if (shared.some((type) => type !== 'object')) return false
  for (const [name, keys] of a.tags) {
    const others = b.tags.get(name)
    const isPresent = a.required.has(name) || b.required.has(name)
    if (others && isPresent && !keys.some((key) => others.includes(key))) return true
  }
  return false
}
