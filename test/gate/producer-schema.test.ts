import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { compileSchema } from '../../src/contract/ajv.js'
import { producerSchema } from '../../src/contract/producer-schema.js'

const writes = (schema, value) => compileSchema(producerSchema(schema))(value)
const string = { type: 'string' }
const object = (properties, more = {}) => ({ type: 'object', properties, ...more })

test('a plain object is closed with additionalProperties: false, and nothing else changes', () => {
  expect(producerSchema(object({ id: string, at: object({ city: string }) }))).toEqual(
    object(
      { id: string, at: object({ city: string }, { additionalProperties: false }) },
      { additionalProperties: false },
    ),
  )
})

describe.each([
  ['a name in required alone', object({ a: string }, { required: ['b'] }), [{ a: '', b: 1 }], [{ b: 1, c: 1 }]],
  ['a map', { type: 'object', additionalProperties: object({ a: string }) }, [{ k: { a: '' } }], [{ k: { b: '' } }]],
  ['an object that declares nothing', object({ meta: { type: 'object' } }), [{ meta: { x: { y: 1 } } }], [{ x: 1 }]],
  ['additionalProperties: true', object({ a: string }, { additionalProperties: true }), [{ b: 1 }], [{ a: 1 }]],
  ['patterns', object({ a: string }, { patternProperties: { '^x-': string } }), [{ 'x-a': '' }], [{ b: '' }]],
  [
    'a nested object that two parts extend',
    { allOf: [object({ at: object({ a: string }) }), object({ at: object({ b: string }) })] },
    [{ at: { a: '', b: '' } }],
    [{ at: { c: '' } }],
  ],
  [
    'the branch of a union that matches',
    { oneOf: ['a', 'b'].map((kind) => object({ kind: { const: kind }, [kind]: string }, { required: ['kind'] })) },
    [{ kind: 'a', a: '' }],
    [{ kind: 'a', b: '' }],
  ],
  [
    'every branch of anyOf that matches',
    { anyOf: [object({ a: string }), object({ b: string })] },
    [{ a: '', b: '' }],
    [{ a: 1, b: '' }],
  ],
  [
    'a value that matches two branches of oneOf stays invalid',
    { oneOf: [object({ a: string }), object({ b: string })] },
    [],
    [{ a: '' }, { b: '' }],
  ],
  ['not', object({ a: {}, b: {} }, { not: object({ a: string }, { required: ['a'] }) }), [{ a: 1 }], [{ a: '', b: 1 }]],
  [
    'an extensible enum',
    object({ status: { type: ['string', 'null'], 'x-extensible-enum': ['new'] } }),
    [{ status: 'new' }, { status: null }],
    [{ status: 'other' }],
  ],
  [
    'recursion',
    { $ref: '#/$defs/Node', $defs: { Node: object({ next: { allOf: [{ $ref: '#/$defs/Node' }], required: ['n'] } }) } },
    [{ next: { n: 1, next: { n: 2 } } }],
    [{ n: 1 }, { next: { n: 1, next: { n: 2, stray: 3 } } }],
  ],
  ['names from Object.prototype', object({ a: string }), [], [{ constructor: 1 }, JSON.parse('{"__proto__":1}')]],
])('%s', (_name, schema, allowed, refused) => {
  test('allows what is declared and refuses the rest', () => {
    expect(allowed.filter((value) => !writes(schema, value))).toEqual([])
    expect(refused.filter((value) => writes(schema, value))).toEqual([])
  })
})

describe('many conditions on one object', () => {
  const kinds = Array.from({ length: 40 }, (_, at) => `k${at}`)
  const conditions = kinds.map((kind) => ({
    if: { properties: { kind: { const: kind } } },
    then: { properties: { data: object({ [kind]: string }) } },
  }))

  test.each([[['kind']], [[]]])('stay exact when one field tells them apart (required: %j)', (required) => {
    const validate = compileSchema(producerSchema(object({ kind: string }, { required, allOf: conditions })))
    expect(validate({ kind: 'k3', data: { k3: '' } })).toBe(true)
    expect(validate({ kind: 'k3', data: { k30: '' } })).toBe(false)
  })

  test('do not multiply without bound when they are independent', () => {
    const allOf = kinds.map((kind) => ({
      if: { required: [kind] },
      then: { properties: { [`${kind}-note`]: string } },
    }))
    const schema = producerSchema({ type: 'object', allOf })
    expect(JSON.stringify(schema).length).toBeLessThan(2_000_000)
    expect(compileSchema(schema)(Object.fromEntries(kinds.map((kind) => [kind, 1])))).toBe(true)
  })
})

/** The rule, read directly off a value: every object holds only what the parts that apply to it declare. */
function follows(root, value, nodes = [root]) {
  const matches = (node) => compileSchema({ allOf: [node], $defs: root.$defs })(value)
  const parts = new Set(nodes.filter((node) => typeof node === 'object'))
  for (const part of parts) {
    const condition = part.if === undefined ? [] : matches(part.if) ? [part.if, part.then] : [part.else]
    const branches = [...(part.anyOf ?? []), ...(part.oneOf ?? [])].filter(matches)
    const dependent = Object.entries(part.dependentSchemas ?? {}).flatMap(([name, node]) =>
      value?.constructor === Object && name in value ? [node] : [],
    )
    const target = root.$defs[part.$ref?.split('/').at(-1)]
    for (const node of [target, ...(part.allOf ?? []), ...condition, ...branches, ...dependent]) {
      if (typeof node === 'object') parts.add(node)
    }
  }
  const all = [...parts]
  const lists = all.flatMap((part) => part['x-extensible-enum'] ?? [])
  if (lists.length > 0 && !lists.includes(value)) return false
  if (Array.isArray(value)) {
    return value.every((item, at) =>
      follows(
        root,
        item,
        all.map((part) => part.prefixItems?.[at] ?? part.items),
      ),
    )
  }
  if (typeof value !== 'object') return true
  const declared = all.flatMap((part) => [...Object.keys(part.properties ?? {}), ...(part.required ?? [])])
  const isOpen = declared.length === 0 || all.some((part) => part.additionalProperties ?? part.unevaluatedProperties)
  return Object.entries(value).every(([name, field]) => {
    const patterned = (part) => (name.startsWith('x') ? part.patternProperties?.['^x'] : undefined)
    const applying = all.map((part) => part.properties?.[name] ?? patterned(part) ?? part.additionalProperties)
    const isAllowed = isOpen || declared.includes(name) || all.some((part) => patterned(part) !== undefined)
    return isAllowed && follows(root, field, applying)
  })
}

test('the transform accepts exactly what the schema accepts and the rule allows', () => {
  const name = fc.constantFrom('a', 'b', 'c')
  const leaf = fc.constantFrom(true, { type: 'number' }, { const: 1 }, { const: 2 }, { 'x-extensible-enum': [1] }, {})
  const node = (depth: number, below: boolean): fc.Arbitrary<unknown> => {
    if (depth === 0) return leaf.map((value) => structuredClone(value))
    const same = node(depth - 1, below)
    const child = node(depth - 1, true)
    const some = fc.array(same, { minLength: 1, maxLength: 2 })
    const keywords = fc.oneof(
      {
        weight: 8,
        arbitrary: fc.record({ properties: fc.dictionary(name, child, { maxKeys: 2, noNullPrototype: true }) }),
      },
      { weight: 2, arbitrary: fc.record({ type: fc.constant('object'), required: fc.subarray(['a', 'b']) }) },
      fc.record({ additionalProperties: fc.oneof(fc.boolean(), child) }),
      fc.record({ unevaluatedProperties: fc.boolean() }),
      fc.record({ patternProperties: fc.record({ '^x': child }) }),
      fc.record({ items: child, prefixItems: fc.tuple(child) }, { requiredKeys: [] }),
      fc.record({ allOf: some }),
      fc.record({ anyOf: some }),
      fc.record({ oneOf: some }),
      fc.record({ not: same }),
      fc.record({ if: same, then: same, else: same }, { requiredKeys: ['if'] }),
      fc.record({ dependentSchemas: fc.record({ a: same }) }),
      fc.constant(below ? { $ref: '#/$defs/Shared' } : {}),
    )
    return fc.array(keywords, { minLength: 1, maxLength: 3 }).map((list) => Object.assign({}, ...list))
  }
  const value = (depth: number): fc.Arbitrary<unknown> => {
    if (depth === 0) return fc.constantFrom(1, 2)
    const fields = fc.dictionary(fc.constantFrom('a', 'b', 'c', 'x'), value(depth - 1), {
      maxKeys: 2,
      noNullPrototype: true,
    })
    return fc.oneof({ weight: 5, arbitrary: fields }, value(0), fc.array(value(depth - 1), { maxLength: 2 }))
  }
  const outcomes = { written: 0, refused: 0 }
  const values = fc.array(value(3), { minLength: 12, maxLength: 12 })
  fc.assert(
    fc.property(node(3, false), node(2, false), values, (body, shared, samples) => {
      const schema = JSON.parse(JSON.stringify({ ...body, $defs: { Shared: shared } }))
      const [reads, writable] = [schema, producerSchema(schema)].map((one) => compileSchema(one))
      for (const sample of samples) {
        const expected = reads(sample) && follows(schema, sample)
        if (reads(sample)) outcomes[expected ? 'written' : 'refused']++
        expect(writable(sample), JSON.stringify({ schema, sample })).toBe(expected)
      }
    }),
    { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 400), endOnFailure: true },
  )
  expect(Math.min(outcomes.written, outcomes.refused)).toBeGreaterThan(300)
})
