import { isObject, type SchemaObject } from '../../contract/json.js'
import { isAnnotation } from '../../contract/producer-schema.js'
import { KEYWORDS, type Upgraded, upgradeNode } from '../dialect.js'

const DROPPED = /^(\$(?!comment$).*|definitions|contentSchema)$/
const KEPT = new Set([...KEYWORDS['2020-12']].filter((keyword) => !DROPPED.test(keyword))).add('x-extensible-enum')

/**
 * A copy of one schema object with only keywords of 2020-12, each in one spelling. Its subschemas are as written, and
 * its references are left out. `sources` gives the keywords that were written under another name.
 */
export function normalise(written: SchemaObject): Upgraded & { node: SchemaObject } {
  // 2020-12 also reads the older spellings, so a later keyword that --lenient let through applies like any other.
  const { node: upgraded, sources } = upgradeNode(written, '2020-12')
  const node: SchemaObject = {}
  for (const keyword of Object.keys(upgraded)) if (KEPT.has(keyword)) node[keyword] = upgraded[keyword]

  if (Array.isArray(node.type)) node.type = [...new Set(node.type.map(String))]
  if (Array.isArray(node.required)) node.required = [...new Set(node.required.map(String))]
  if (isObject(node.dependentRequired)) {
    const lists = Object.entries(node.dependentRequired as Record<string, unknown[]>)
    node.dependentRequired = Object.fromEntries(lists.map(([name, names]) => [name, names.map(String)]))
  }
  if ('examples' in node && !Array.isArray(node.examples)) delete node.examples
  if ('example' in written) node.examples = [...((node.examples as unknown[]) ?? []), written.example]
  if ('title' in node && typeof node.title !== 'string') delete node.title
  if ('x-extensible-enum' in node) openEnum(node)
  // OpenAPI asks for null to be listed as well, but whoever writes `nullable: true` means it.
  if (written.nullable === true && Array.isArray(node.enum) && !node.enum.includes(null))
    node.enum = [...node.enum, null]
  return { node, sources }
}

/** `x-extensible-enum` is a list of values, a list of `{ value, description }`, or `true` beside an `enum`. */
function openEnum(node: SchemaObject): void {
  const written = node['x-extensible-enum']
  if (Array.isArray(written)) {
    node['x-extensible-enum'] = written.map((entry) => (isObject(entry) && 'value' in entry ? entry.value : entry))
  } else if (written === true && 'enum' in node) {
    node['x-extensible-enum'] = node.enum
    delete node.enum
  } else {
    delete node['x-extensible-enum']
  }
}

/** `nullable: true` beside a `$ref`, a `const` or a combination, where adding a type would not let null through. */
export function orNull(schema: SchemaObject): SchemaObject {
  if (!['$ref', 'allOf', 'anyOf', 'oneOf', 'const', 'not', 'if'].some((keyword) => keyword in schema)) return schema
  const entries = Object.entries(schema)
  return {
    ...Object.fromEntries(entries.filter(([keyword]) => isAnnotation(keyword))),
    anyOf: [Object.fromEntries(entries.filter(([keyword]) => !isAnnotation(keyword))), { type: 'null' }],
  }
}
