import { subschema } from 'eventseal/compat'
import { expect, test } from 'vitest'
import { Terms } from '../../src/compat/prover/logic/terms.js'
import { FORMAT_EXAMPLES, formatTerm } from '../../src/compat/prover/text/formats.js'
import { generator } from './generate.js'

const string = (more) => ({ type: 'string', ...more })
const number = (more) => ({ type: 'number', ...more })
const integer = (more) => ({ type: 'integer', ...more })
const array = (more) => ({ type: 'array', ...more })
const object = (more) => ({ type: 'object', ...more })
const list = (value) => object({ properties: { value, next: { $ref: '#' } } })
const range = (length, make) => Array.from({ length }, (_, index) => make(index))
const fields = (length, make) => Object.fromEntries(range(length, (index) => [`f${index}`, make(index)]))
const branch = (index, max) =>
  object({ required: ['kind'], properties: { kind: { const: index }, ...fields(10, () => integer({ maximum: max })) } })
const tree = (strict) => ({
  $id: 'https://example.com/outer',
  $dynamicAnchor: 'node',
  $ref: 'tree',
  ...(strict ? { required: ['id'] } : {}),
  $defs: {
    tree: { $id: 'tree', $dynamicAnchor: 'node', type: 'object', properties: { child: { $dynamicRef: '#node' } } },
  },
})

// In each row the first schema is strictly narrower than the second.
test.each([
  ['decimal steps', number({ multipleOf: 0.1 }), number({ multipleOf: 0.01 })],
  ['common multiples', { allOf: [number({ multipleOf: 4 }), { multipleOf: 6 }] }, integer({ multipleOf: 12 }), 'yes'],
  ['open bounds on integers', integer({ exclusiveMinimum: 0, exclusiveMaximum: 3 }), { enum: [1, 2, 3] }],
  ['bounds past 2^53', integer({ maximum: 2 ** 63 }), integer()],
  ['code points', { const: '😀' }, string({ maxLength: 1 })],
  ['long strings', string({ pattern: '^[a-z]+$', maxLength: 65535 }), string({ pattern: '^[a-z]+$' })],
  ['patterns', string({ pattern: '^[A-Z]{3}$' }), string({ pattern: '^\\w+$', maxLength: 3 })],
  ['look-arounds', string({ pattern: '^(?=.*\\d)(?=.*[a-z]).{8,}$' }), string({ pattern: '(?<!\\d)\\d' })],
  ['patterns without the u flag', string({ pattern: '^a\\_b$' }), string({ pattern: '_' })],
  ['shared back-references', string({ pattern: '^(.*)\\1$', maxLength: 4 }), string({ pattern: '^(.*)\\1$' })],
  ['a format and its length', string({ format: 'date' }), string({ maxLength: 10 })],
  ['two formats', string({ format: 'uri' }), string({ format: 'uri-reference' })],
  [
    'a format and a pattern',
    string({ pattern: '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' }),
    string({ format: 'uuid' }),
  ],
  ['long formats', string({ format: 'uri', maxLength: 2048 }), string({ format: 'uri' })],
  ['numeric formats', number({ format: 'int32' }), integer({ format: 'int64' })],
  ['few distinct values', array({ items: { type: 'boolean' }, uniqueItems: true }), array({ maxItems: 2 })],
  [
    'many distinct values',
    array({ items: list(integer()), uniqueItems: true, maxItems: 500 }),
    array({ items: list(integer()), uniqueItems: true }),
  ],
  ['repeats', array({ maxItems: 1 }), array({ uniqueItems: true })],
  ['counts', array({ contains: integer(), minContains: 3 }), array({ contains: number(), minItems: 3 })],
  ['few names', object({ propertyNames: { enum: ['a', 'b'] } }), object({ maxProperties: 2 })],
  ['many names', object({ maxProperties: 1000 }), object()],
  ['dependencies', object({ dependentRequired: { a: ['b'], b: ['c'] } }), object({ dependencies: { a: ['c'] } })],
  ['overlapping oneOf', { oneOf: [integer(), number()] }, { not: integer() }],
  [
    'unevaluated fields',
    object({ allOf: [{ properties: { a: true } }], unevaluatedProperties: false }),
    object({ maxProperties: 1 }),
  ],
  [
    'unevaluated items',
    array({ allOf: [{ prefixItems: [string()] }], unevaluatedItems: false }),
    array({ maxItems: 1 }),
  ],
  ['recursion', list(integer()), list(number())],
  ['dynamic references', tree(true), { properties: { child: { required: ['id'] } } }],
  ['anchors', { $ref: '#n', $defs: { n: integer({ $anchor: 'n' }) } }, number()],
  ['nullable', string(), string({ nullable: true })],
  [
    'patternProperties after a union',
    object({
      required: ['b'],
      patternProperties: { '^b': string() },
      oneOf: [{ required: ['x'], properties: { b: true } }, true],
    }),
    object(),
  ],
  [
    'wide objects',
    object({ properties: fields(2000, (i) => integer({ maximum: i })) }),
    object({ properties: fields(2000, (i) => integer({ maximum: i + 1 })) }),
  ],
  ['wide unions', { oneOf: range(100, (i) => branch(i, 1)) }, { oneOf: range(101, (i) => branch(i, 2)) }],
  [
    'many conditions',
    object({ allOf: range(60, (i) => ({ if: { required: [`f${i}`] }, then: branch(i % 2, 1) })) }),
    object({ allOf: range(60, (i) => ({ if: { required: [`f${i}`] }, then: branch(i % 2, 2) })) }),
  ],
])(
  'decides %s in both directions',
  (_, narrow, wide, reverse = 'no') => {
    const options = { dialect: '2020-12', assertFormats: true }
    expect(subschema(narrow, wide, options)).toEqual({ verdict: 'yes' })
    expect(subschema(wide, narrow, options)).toMatchObject({ verdict: reverse })
    expect(subschema(wide, structuredClone(wide), options)).toEqual({ verdict: 'yes' })
  },
  30_000,
)

test('the dialect comes from $schema, and formats are annotations by default', () => {
  const draft04 = number({ $schema: 'http://json-schema.org/draft-04/schema#', minimum: 0, exclusiveMinimum: true })
  expect(subschema({ const: 0 }, draft04)).toEqual({ verdict: 'no', witness: 0 })
  expect(subschema({ const: [1] }, { prefixItems: [false] })).toEqual({ verdict: 'yes' })
  expect(subschema(string(), { format: 'uuid' })).toEqual({ verdict: 'yes' })
})

test('a witness holds under binary division too', () => {
  const { witness } = subschema(number({ multipleOf: 0.01, minimum: 19.99 }), false)
  expect(Number.isInteger(witness / 0.01)).toBe(true)
})

test('what cannot be decided is unknown, with its place and reason', () => {
  const code = (pattern) => ({ properties: { code: string({ pattern }) } })
  expect(subschema(code('^(a+)\\1$'), code('^(aa)+$')).reason).toMatch(/At \/code: .*back-reference/)
  expect(subschema(true, { $ref: 'other.json' }).reason).toContain('other.json')
  expect(subschema(code('^a{60}!$'), code('^(a+)+$')).reason).toContain('backtrack')
  expect(subschema(code('^[ab]*a[ab]{30}$'), code('^[ab]*a[ab]{29}.$')).verdict).not.toBe('no')
}, 30_000)

test.each([
  [{ type: 'strnig' }, '#/type'],
  [{ properties: { a: { required: true } } }, '#/properties/a/required'],
  [{ pattern: '(' }, '#/pattern'],
  [{ $ref: '#/nowhere' }, '#/$ref'],
  [{ allOf: [{ $ref: '#' }] }, 'without end'],
  [null, 'must be a schema'],
])('the malformed schema %j is an error', (schema, place) => {
  expect(() => subschema(true, schema)).toThrow(place)
})

test.each(Object.keys(FORMAT_EXAMPLES))(
  'the automata of the format %s enclose what the validator accepts',
  (format) => {
    const term = formatTerm(new Terms(), format)
    const { language } = term.parts?.[0] ?? term
    const { below, pick } = generator(1)
    for (let round = 0; round < 400; round++) {
      const text = [...pick(language.examples)]
      for (let edit = below(3); edit > 0; edit--)
        text.splice(below(text.length + 1), below(3), pick([...'01269aZ:/?#"=.- \n', '']))
      const [lower, upper] = ['lower', 'upper'].map((estimate) => language.automaton(estimate).test(text.join('')))
      expect(language.test(text.join('')) ? upper : !lower, JSON.stringify(text.join(''))).toBe(true)
    }
  },
)

test('what holds by the specification is never a no, though plain ajv has a value against it', () => {
  const a = { type: 'array', contains: { const: 'a' }, unevaluatedItems: false }
  expect(subschema(a, { items: { type: 'string' } }, { dialect: '2020-12' })).toEqual({
    verdict: 'unknown',
    reason: expect.stringContaining('holds by the specification'),
  })
})
