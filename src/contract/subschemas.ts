import { isObject, type JsonSchema, type SchemaObject } from './json.js'
import { setField } from './values.js'

/** The keywords that hold subschemas, in any dialect: one, a list of them, or a map from names to them. */
export const SUBSCHEMA_KEYWORDS: ReadonlyMap<string, 'single' | 'list' | 'map'> = new Map([
  ['additionalItems', 'single'],
  ['additionalProperties', 'single'],
  ['contains', 'single'],
  ['contentSchema', 'single'],
  ['else', 'single'],
  ['if', 'single'],
  ['items', 'single'],
  ['not', 'single'],
  ['propertyNames', 'single'],
  ['then', 'single'],
  ['unevaluatedItems', 'single'],
  ['unevaluatedProperties', 'single'],
  ['allOf', 'list'],
  ['anyOf', 'list'],
  ['oneOf', 'list'],
  ['prefixItems', 'list'],
  ['$defs', 'map'],
  ['definitions', 'map'],
  ['dependencies', 'map'],
  ['dependentSchemas', 'map'],
  ['patternProperties', 'map'],
  ['properties', 'map'],
])

/** The way from a schema to one of its direct subschemas: `['not']`, `['anyOf', '0']`, `['properties', 'id']`. */
export type SubschemaPath = readonly [keyword: string] | readonly [keyword: string, name: string]

export function isSchema(value: unknown): value is JsonSchema {
  return typeof value === 'boolean' || isObject(value)
}

/**
 * Calls `visit` for each direct subschema. The older list form of `items` is understood. A value that is no schema,
 * such as a list of names in `dependencies`, is passed over.
 */
export function forEachSubschema(
  node: SchemaObject,
  visit: (subschema: JsonSchema, path: SubschemaPath) => void,
): void {
  for (const keyword of Object.keys(node)) {
    const value = node[keyword]
    const holds = keyword === 'items' && Array.isArray(value) ? 'list' : SUBSCHEMA_KEYWORDS.get(keyword)
    if (holds === 'single') {
      if (isSchema(value)) visit(value, [keyword])
    } else if (holds === 'list' ? Array.isArray(value) : holds === 'map' && isObject(value)) {
      for (const name of Object.keys(value as object)) {
        const item = (value as SchemaObject)[name]
        if (isSchema(item)) visit(item, [keyword, name])
      }
    }
  }
}

/** A shallow copy of `node` with each direct subschema replaced by what `replace` gives. */
export function mapSubschemas(
  node: SchemaObject,
  replace: (subschema: JsonSchema, path: SubschemaPath) => JsonSchema,
): SchemaObject {
  const copy = { ...node }
  forEachSubschema(node, (subschema, path) => {
    const [keyword, name] = path
    const held = node[keyword] as SchemaObject
    if (name !== undefined && copy[keyword] === held) copy[keyword] = Array.isArray(held) ? [...held] : { ...held }
    setField(name === undefined ? copy : (copy[keyword] as SchemaObject), name ?? keyword, replace(subschema, path))
  })
  return copy
}
