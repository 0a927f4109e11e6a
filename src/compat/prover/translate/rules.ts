import { isObject, type Json } from '../../../contract/json.js'
import { bitOf, type JsonType, type Side, type Term, type Terms, TYPES } from '../logic/terms.js'
import type { SchemaNode } from './document.js'
import { unevaluatedItems, unevaluatedProperties } from './unevaluated.js'

/** How the subschemas of a node become terms. */
export interface Reading {
  readonly terms: Terms
  /** For a subschema that can only let more through by being laxer. It may leave out rules known to be broken. */
  term(node: SchemaNode): Term
  /** For a subschema that is a condition, as under `not` and `if`. */
  exact(node: SchemaNode): Term
  pattern(node: SchemaNode, keyword: string, source: string): Term
  format(name: string): Term
  /** The items that `contains` counts as evaluated. */
  evaluatedBy(contains: SchemaNode): Term
}

/** One thing that a schema asks of a value. */
export interface Rule {
  readonly keyword: string
  readonly term: Term
  /** The field that it is about, when its keyword lists several. */
  readonly name?: string | undefined
  /** The subschemas that it applies: to the field or item `name`, to those that fit `names`, or to the value itself. */
  readonly applies?: readonly SchemaNode[]
  readonly names?: Term | undefined
  /** The index of the first item that it applies to. */
  readonly from?: number
}

type Translate = (node: SchemaNode, reading: Reading, keyword: string) => Rule[]

/** A node accepts the values that meet all of its rules. */
export function rulesOf(node: SchemaNode, reading: Reading): Rule[] {
  if (node.source === false) return [{ keyword: 'false', term: reading.terms.none }]
  const rules: Rule[] = node.targets().map((target) => {
    if (typeof target === 'string') return { keyword: '$ref', term: reading.terms.remote(target) }
    return { keyword: '$ref', term: reading.term(target), applies: [target] }
  })
  for (const keyword of assertionsOf(node)) {
    for (const rule of (TRANSLATIONS[keyword] as Translate)(node, reading, keyword)) rules.push(rule)
  }
  return rules
}

/** The keywords of a node that bear on what it accepts, other than references. */
export function assertionsOf({ keywords }: SchemaNode): string[] {
  const present = Object.keys(keywords).filter((keyword) => ORDER.has(keyword) && keywords[keyword] !== undefined)
  return present.length < 2 ? present : present.sort((a, b) => (ORDER.get(a) as number) - (ORDER.get(b) as number))
}

function read<Value>(node: SchemaNode, keyword: string, expected: string, isValid: (value: unknown) => boolean): Value {
  if (!isValid(node.keywords[keyword])) throw node.invalid(keyword, expected)
  return node.keywords[keyword] as Value
}

const isString = (value: unknown): boolean => typeof value === 'string'
const isNames = (value: unknown): boolean => Array.isArray(value) && value.every(isString)

function size(node: SchemaNode, keyword: string): number {
  return read(node, keyword, 'a whole number, 0 or more', (value) => Number.isInteger(value) && (value as number) >= 0)
}

function plain(toTerm: (node: SchemaNode, reading: Reading, keyword: string) => Term): Translate {
  return (node, reading, keyword) => [{ keyword, term: toTerm(node, reading, keyword) }]
}

function bound(type: JsonType, side: Side, exclusive = false): Translate {
  return plain((node, { terms }, keyword) => {
    const limit = type === 'number' ? read<number>(node, keyword, 'a number', Number.isFinite) : size(node, keyword)
    return terms.bound(type, side, limit, exclusive)
  })
}

/** A keyword that holds one subschema. */
function single(toRule: (child: SchemaNode, node: SchemaNode, reading: Reading) => Omit<Rule, 'keyword'>): Translate {
  return (node, reading, keyword) => [{ keyword, ...toRule(node.child(keyword) as SchemaNode, node, reading) }]
}

/** A keyword that holds a list or map of subschemas, and makes a rule of each. */
function each(
  toRule: (name: string, child: Term, node: SchemaNode, reading: Reading) => Pick<Rule, 'term' | 'name' | 'names'>,
): Translate {
  return (node, reading, keyword) => {
    const rules: Rule[] = []
    node.children(keyword).forEach((child, key) => {
      const { term, name, names } = toRule(key, reading.term(child), node, reading)
      rules.push({ keyword, term, name, names, applies: [child] })
    })
    return rules
  }
}

function whenPresent(terms: Terms, name: string, then: Term): Term {
  return terms.or([terms.not(terms.type('object')), terms.not(terms.has(name)), then])
}

const TYPE_BITS = new Map<unknown, number>([
  ...TYPES.map((type) => [type, bitOf(type)] as const),
  ['integer', bitOf('number')],
])

function typeTerm(node: SchemaNode, { terms }: Reading): Term {
  const { type: written } = node.keywords
  const names: unknown[] = Array.isArray(written) ? written : [written]
  let bits = 0
  for (const name of names) bits |= TYPE_BITS.get(name) ?? -1
  if (bits <= 0) throw node.invalid('type', `one or more of ${TYPES.join(', ')} and integer`)
  const allowed = terms.types(bits)
  return names.includes('integer') && !names.includes('number') ? terms.and([allowed, terms.multiple(1)]) : allowed
}

/** The names that a node's `properties` and `patternProperties` leave over. */
function otherNames(node: SchemaNode, reading: Reading): Term {
  const { terms } = reading
  const patterns = [...node.children('patternProperties').keys()].map((source) =>
    reading.pattern(node, 'patternProperties', source),
  )
  return terms.not(terms.or([terms.values([...node.children('properties').keys()]), ...patterns]))
}

function contains(side: Side): Translate {
  return (node, { terms, exact }, keyword) => {
    const child = node.child('contains')
    if (!child || (keyword === 'contains' && node.keywords.minContains !== undefined)) return []
    return [{ keyword, term: terms.count(0, exact(child), side, keyword === 'contains' ? 1 : size(node, keyword)) }]
  }
}

const union: Translate = (node, { terms, term, exact }, keyword) => {
  const applies = node.branches(keyword)
  const any = { keyword, term: terms.or(applies.map(term)), applies }
  return keyword === 'anyOf' ? [any] : [any, { keyword, term: terms.atMostOne(applies.map(exact)) }]
}

/** In the order in which a broken rule is looked for. */
const TRANSLATIONS: Record<string, Translate> = {
  type: plain(typeTerm),
  const: plain((node, { terms }) => terms.values([node.keywords.const as Json])),
  enum: plain((node, { terms }) => terms.values(read(node, 'enum', 'a list', Array.isArray))),
  minimum: bound('number', 'min'),
  maximum: bound('number', 'max'),
  exclusiveMinimum: bound('number', 'min', true),
  exclusiveMaximum: bound('number', 'max', true),
  multipleOf: plain((node, { terms }, keyword) =>
    terms.multiple(read(node, keyword, 'a number above 0', (step) => Number.isFinite(step) && (step as number) > 0)),
  ),
  minLength: bound('string', 'min'),
  maxLength: bound('string', 'max'),
  format: plain((node, reading) => reading.format(read(node, 'format', 'a string', isString))),
  pattern: plain((node, reading) => reading.pattern(node, 'pattern', read(node, 'pattern', 'a string', isString))),

  required: (node, { terms }, keyword) =>
    read<string[]>(node, keyword, 'a list of names', isNames).map((name) => ({ keyword, name, term: terms.has(name) })),
  properties: each((name, child, _, { terms }) => ({ name, term: terms.field(name, child) })),
  patternProperties: each((source, child, node, reading) => {
    const names = reading.pattern(node, 'patternProperties', source)
    return { names, term: reading.terms.fields(names, child) }
  }),
  additionalProperties: single((child, node, reading) => {
    const names = otherNames(node, reading)
    return { names, applies: [child], term: reading.terms.fields(names, reading.term(child)) }
  }),
  propertyNames: single((child, _, { terms, exact }) => {
    const names = terms.not(exact(child))
    return { names, term: terms.fields(names, terms.none) }
  }),
  minProperties: bound('object', 'min'),
  maxProperties: bound('object', 'max'),
  dependentRequired: (node, { terms }, keyword) => {
    const isValid = (value: unknown): boolean => isObject(value) && Object.values(value).every(isNames)
    return Object.entries(read<Record<string, string[]>>(node, keyword, 'lists of names, by name', isValid)).flatMap(
      ([trigger, names]) =>
        names.map((name) => ({ keyword, name, term: whenPresent(terms, trigger, terms.has(name)) })),
    )
  },
  dependentSchemas: each((name, child, _, { terms }) => ({ term: whenPresent(terms, name, child) })),

  minItems: bound('array', 'min'),
  maxItems: bound('array', 'max'),
  prefixItems: each((name, child, _, { terms }) => ({ name, term: terms.item(Number(name), child) })),
  items: single((child, node, { terms, term }) => {
    const from = node.branches('prefixItems').length
    return { from, applies: [child], term: terms.items(from, term(child)) }
  }),
  contains: contains('min'),
  minContains: contains('min'),
  maxContains: contains('max'),
  uniqueItems: plain((node, { terms }, keyword) =>
    read(node, keyword, 'true or false', (value) => typeof value === 'boolean') ? terms.unique() : terms.all,
  ),

  allOf: each((_, child) => ({ term: child })),
  anyOf: union,
  oneOf: union,
  not: single((child, _, { terms, exact }) => ({ term: terms.not(exact(child)) })),
  if: (node, { terms, term, exact }) =>
    ['then', 'else'].flatMap((keyword) => {
      const child = node.child(keyword)
      if (!child) return []
      const condition = exact(node.child('if') as SchemaNode)
      const otherwise = keyword === 'then' ? terms.not(condition) : condition
      return [{ keyword, applies: [child], term: terms.or([otherwise, term(child)]) }]
    }),
  // biome-ignore lint/suspicious/noThenProperty: the keyword's name
  then: () => [],
  else: () => [],
  unevaluatedProperties: single(unevaluatedProperties),
  unevaluatedItems: single(unevaluatedItems),
}

const ORDER = new Map(Object.keys(TRANSLATIONS).map((keyword, index) => [keyword, index]))
