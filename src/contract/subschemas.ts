import { isObject, type JsonSchema, type SchemaObject } from './json.js'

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
 * A shallow copy of `node` with each direct subschema replaced by what `replace` gives. The older list form of `items`
 * is understood. A value that is no schema, such as a list of names in `dependencies`, stays as it is.
 */
export function mapSubschemas(
  node: SchemaObject,
  replace: (subschema: JsonSchema, path: SubschemaPath) => JsonSchema,
): SchemaObject {
  const copy = { ...node }
  const visit = (value: unknown, path: SubschemaPath): unknown => (isSchema(value) ? replace(value, path) : value)
  for (const [keyword, value] of Object.entries(node)) {
    const holds = keyword === 'items' && Array.isArray(value) ? 'list' : SUBSCHEMA_KEYWORDS.get(keyword)
    if (holds === 'single') {
      copy[keyword] = visit(value, [keyword])
    } else if (holds === 'list' && Array.isArray(value)) {
      copy[keyword] = value.map((item, index) => visit(item, [keyword, String(index)]))
    } else if (holds === 'map' && isObject(value)) {
      copy[keyword] = Object.fromEntries(
        Object.entries(value).map(([name, item]) => [name, visit(item, [keyword, name])]),
      )
    }
  }
  return copy
}

export function forEachSubschema(
  node: SchemaObject,
  visit: (subschema: JsonSchema, path: SubschemaPath) => void,
): void {
  mapSubschemas(node, (subschema, path) => {
    visit(subschema, path)
    return subschema
  })
}
