import { Ajv } from 'ajv'
import { Ajv2019 } from 'ajv/dist/2019.js'
import { Ajv2020 } from 'ajv/dist/2020.js'
import Ajv04 from 'ajv-draft-04'

const CLASSES = { 'draft-04': Ajv04, 'draft-06': Ajv, 'draft-07': Ajv, '2019-09': Ajv2019, '2020-12': Ajv2020 }

/** Plain ajv of the dialect's class: nothing of eventseal's is involved. */
export function oracle(schema, dialect = '2020-12') {
  const options = { strict: false, validateFormats: false, meta: false, validateSchema: false, logger: false }
  return new CLASSES[dialect]({ ...options, code: { optimize: false } }).compile(schema)
}

const NAMES = ['a', 'b', 'c', 'ab']
const SCALARS = [null, true, false, 0, 1, 2, 3, -1, 0.5, 6, '', 'a', 'b', 'ab', 'ba', 'abc', '1']
const TYPES = ['string', 'number', 'integer', 'boolean', 'null', 'object', 'array']
export const PATTERNS = ['^a', 'b$', '^[ab]+$', '^.$', '\\d', '^(?!a)', '\\bb', '^(ab)*$']

/** Schemas and values from a vocabulary small enough that they often meet. */
export function generator(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1
  const below = (limit) => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return (state >>> 0) % limit
  }
  const pick = (items) => items[below(items.length)]
  const some = (most, make) => Array.from({ length: 1 + below(most) }, make)
  const named = (names, make) => Object.fromEntries(some(2, () => [pick(names), make()]))
  const subset = (items) => [...new Set(some(2, () => pick(items)))]

  const value = (depth = 2) => {
    const kind = below(depth > 0 ? 4 : 2)
    if (kind < 2) return pick(SCALARS)
    const items = Array.from({ length: below(4) }, () => value(depth - 1))
    return kind === 2 ? items : Object.fromEntries(items.map((item) => [pick([...NAMES, 'z']), item]))
  }

  const keywords = (depth) => {
    const same = () => schema(depth - 1)
    const inner = () => (below(8) === 0 ? { $ref: '#' } : same())
    const leaves = {
      type: () => subset(TYPES),
      const: () => value(1),
      enum: () => some(3, () => value(1)),
      multipleOf: () => pick([0.5, 2, 3]),
      pattern: () => pick(PATTERNS),
      required: () => subset(NAMES),
      uniqueItems: () => true,
      dependentRequired: () => named(NAMES, () => subset(NAMES)),
    }
    const limits =
      `minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems minProperties
      maxProperties`.split(/\s+/)
    for (const limit of limits) leaves[limit] = () => below(4)
    const nested = {
      properties: () => named(NAMES, inner),
      patternProperties: () => named(PATTERNS, inner),
      dependentSchemas: () => named(NAMES, same),
      prefixItems: () => some(2, inner),
    }
    for (const name of ['additionalProperties', 'items', 'contains', 'unevaluatedProperties', 'unevaluatedItems']) {
      nested[name] = inner
    }
    for (const name of ['not', 'if', 'propertyNames']) nested[name] = same
    for (const name of ['allOf', 'anyOf', 'oneOf']) nested[name] = () => some(3, same)
    const [name, make] = pick(Object.entries(depth > 0 && below(3) > 0 ? nested : leaves))
    if (name === 'if') return { if: make(), then: same(), else: same() }
    if (name === 'contains') return { contains: make(), [pick(['minContains', 'maxContains'])]: below(3) }
    return { [name]: make() }
  }
  const schema = (depth) => (below(10) === 0 ? below(2) === 0 : Object.assign({}, ...some(3, () => keywords(depth))))

  /** The schema with one keyword added, replaced or removed, at some depth. */
  const mutate = (original) => {
    if (typeof original === 'boolean') return keywords(1)
    const copy = structuredClone(original)
    const key = pick(Object.keys(copy))
    if (['not', 'then', 'else', 'items', 'contains', 'additionalProperties'].includes(key))
      copy[key] = mutate(copy[key])
    else if (['properties', 'allOf', 'anyOf', 'oneOf', 'prefixItems'].includes(key)) {
      const name = pick(Object.keys(copy[key]))
      copy[key][name] = mutate(copy[key][name])
    } else if (below(2) === 0) delete copy[key]
    else Object.assign(copy, keywords(1))
    return copy
  }

  const pair = () => {
    const a = Object.assign({}, ...some(4, () => keywords(2)))
    const b = below(4) === 0 ? schema(2) : mutate(a)
    return below(2) === 0 ? [a, b] : [b, a]
  }

  /** Two graphs of definitions that refer to each other from required and optional fields, and differ in one. */
  const graphs = () => {
    const names = ['A', 'B', 'C', 'D']
    const link = () => ({ $ref: `#/$defs/${pick(names)}` })
    const linked = (node) => JSON.parse(JSON.stringify(node), (_, part) => (part?.$ref === '#' ? link() : part))
    const body = () => {
      const own = {
        type: 'object',
        properties: { a: link(), b: link(), c: schema(0) },
        required: some(1, () => pick(NAMES)),
      }
      return pick([own, { anyOf: [own, schema(1)] }, { items: link(), ...keywords(1) }, { ...keywords(1), ...own }])
    }
    const $defs = Object.fromEntries(names.map((name) => [name, linked(body())]))
    const edited = pick(names)
    const both = [$defs, { ...$defs, [edited]: linked(mutate($defs[edited])) }]
    return (below(2) === 0 ? both : both.reverse()).map((one) => ({ $ref: '#/$defs/A', $defs: one }))
  }
  return { below, pick, value, pair, graphs }
}
