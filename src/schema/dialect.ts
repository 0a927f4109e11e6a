import { isObject, type SchemaObject } from '../contract/json.js'

export const DIALECTS = ['draft-04', 'draft-06', 'draft-07', '2019-09', '2020-12'] as const
export type Dialect = (typeof DIALECTS)[number]

/** The dialect that a `$schema` names, with http or https, with or without `#`; undefined for any other value. */
export function dialectOf($schema: unknown): Dialect | undefined {
  if (typeof $schema !== 'string') return undefined
  const name = /^https?:\/\/json-schema\.org\/(?:draft\/)?([^/]+)\/(?:hyper-)?schema#?$/.exec($schema.trim())?.[1]
  return DIALECTS.find((dialect) => dialect === name)
}

// As in ajv, `const`, `contains`, `propertyNames` and `if` apply in the drafts before the one that brought them in,
// and `dependencies` and `definitions` in those after the one that split or renamed them.
const COMMON = `$schema $ref $defs definitions $comment title description default examples deprecated readOnly writeOnly
  contentEncoding contentMediaType contentSchema type nullable enum const format minimum maximum exclusiveMinimum
  exclusiveMaximum multipleOf minLength maxLength pattern items minItems maxItems uniqueItems contains properties
  patternProperties additionalProperties propertyNames required minProperties maxProperties dependencies allOf anyOf
  oneOf not if then else`
const SINCE_2019 = `$id $anchor $vocabulary $recursiveRef $recursiveAnchor $dynamicRef $dynamicAnchor dependentRequired
  dependentSchemas minContains maxContains unevaluatedItems unevaluatedProperties`

function keywords(...lists: string[]): ReadonlySet<string> {
  return new Set(lists.flatMap((list) => list.split(/\s+/)))
}

/** The keywords that each dialect knows, OpenAPI's `nullable` among them. */
export const KEYWORDS: Readonly<Record<Dialect, ReadonlySet<string>>> = {
  'draft-04': keywords(COMMON, 'id additionalItems'),
  'draft-06': keywords(COMMON, '$id additionalItems'),
  'draft-07': keywords(COMMON, '$id additionalItems'),
  '2019-09': keywords(COMMON, SINCE_2019, 'additionalItems'),
  '2020-12': keywords(COMMON, SINCE_2019, 'prefixItems'),
}

/** The keywords of all dialects together. */
export const ALL_KEYWORDS: ReadonlySet<string> = new Set(DIALECTS.flatMap((dialect) => [...KEYWORDS[dialect]]))

export const REFERENCE_KEYWORDS = ['$ref', '$dynamicRef', '$recursiveRef']

export interface Upgraded {
  readonly node: Readonly<SchemaObject>
  /** For each keyword of `node` that was written under another name, that name: `{ prefixItems: 'items' }`. */
  readonly sources: Readonly<Record<string, string>>
}

/**
 * One schema object in the keywords of 2020-12, with the same meaning. Its subschemas and references are left as they
 * are. A keyword that only other dialects know is dropped; one that no dialect knows is kept.
 */
export function upgradeNode(source: SchemaObject, dialect: Dialect): Upgraded {
  const known = KEYWORDS[dialect]
  if (isCurrent(source, known)) return { node: source, sources: NO_SOURCES }
  const node = { ...source }
  const sources: Record<string, string> = {}
  const move = (from: string, to: string): void => {
    node[to] = node[from]
    sources[to] = from
    delete node[from]
  }

  for (const keyword of Object.keys(source)) {
    if (!known.has(keyword) && ALL_KEYWORDS.has(keyword)) delete node[keyword]
  }
  if ('id' in node) move('id', '$id')

  // OpenAPI 3.0 keeps the boolean form of draft-04, and it can be read only one way, so every dialect takes it.
  for (const [bound, exclusive] of BOUNDS) {
    if (node[exclusive] === true && bound in node) move(bound, exclusive)
    else if (typeof node[exclusive] === 'boolean') delete node[exclusive]
  }

  if (Array.isArray(node.items) && !('prefixItems' in node)) {
    move('items', 'prefixItems')
    if ('additionalItems' in source) {
      node.additionalItems = source.additionalItems
      move('additionalItems', 'items')
    }
  } else if ('additionalItems' in node) {
    delete node.additionalItems
  }

  if (isObject(node.dependencies)) splitDependencies(node, node.dependencies, sources)

  if (typeof node.nullable === 'boolean') {
    const types = [node.type ?? []].flat()
    if (node.nullable && types.length > 0 && !types.includes('null')) node.type = [...types, 'null']
    delete node.nullable
  }
  return { node, sources }
}

const NO_SOURCES = {}
const RESPELT = new Set(['id', 'exclusiveMinimum', 'exclusiveMaximum', 'additionalItems', 'dependencies', 'nullable'])

/** Most schemas read the same in every dialect, and need no copy. */
function isCurrent(source: SchemaObject, known: ReadonlySet<string>): boolean {
  for (const keyword in source) {
    if (RESPELT.has(keyword) || (!known.has(keyword) && ALL_KEYWORDS.has(keyword))) return false
  }
  return !Array.isArray(source.items)
}

const BOUNDS = [
  ['minimum', 'exclusiveMinimum'],
  ['maximum', 'exclusiveMaximum'],
] as const

function splitDependencies(node: SchemaObject, dependencies: SchemaObject, sources: Record<string, string>): void {
  delete node.dependencies
  for (const [name, dependency] of Object.entries(dependencies)) {
    const keyword = Array.isArray(dependency) ? 'dependentRequired' : 'dependentSchemas'
    if (!(keyword in node)) sources[keyword] = 'dependencies'
    const written = isObject(node[keyword]) ? node[keyword] : {}
    const other = Object.hasOwn(written, name) ? written[name] : undefined
    let merged = dependency
    if (other !== undefined) {
      merged = Array.isArray(dependency) ? [...new Set([other, dependency].flat())] : { allOf: [other, dependency] }
    }
    node[keyword] = { ...written, [name]: merged }
  }
}
