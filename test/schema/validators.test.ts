import { describe, expect, test } from 'vitest'
import { compileSchema } from '../../src/contract/ajv.js'
import { compileCheck } from '../../src/contract/violation.js'
import { shapeOf } from './support.js'

const ref = (name: string) => ({ $ref: `#/components/schemas/${name}` })
const said = (violation) => violation && `${violation.pointer} ${violation.problem}`.trim()

test('multipleOf is exact in decimal', () => {
  const shape = shapeOf({ multipleOf: 0.01 })
  expect([19.99, 0.07, 1000000000.07, 1e21, 19.995, 1e-7].map((n) => !shape.checkRead(n))).toEqual([
    true,
    true,
    true,
    true,
    false,
    false,
  ])
})

test('only own fields count', () => {
  const properties = { constructor: { type: 'string' } }
  expect(shapeOf({ properties }).checkWrite({})).toBeUndefined()
  expect(said(shapeOf({ properties, required: ['constructor'] }).checkRead({}))).toBe('/constructor is required')
  expect(shapeOf({ uniqueItems: true }).checkRead([{ valueOf: 1 }, { valueOf: 2 }])).toBeUndefined()
})

test('NaN and a rounded int64 are refused, and a needless escape is understood', () => {
  expect(shapeOf({ type: 'number' }).checkRead(Number.NaN)).toBeDefined()
  expect(shapeOf({ format: 'int64' }).checkRead(JSON.parse('9007199254740993'))).toBeDefined()
  expect(['a_b', 'ab'].map((text) => !shapeOf({ pattern: '^a\\_b$' }).checkRead(text))).toEqual([true, false])
})

test('a consumer takes new fields and new values of an extensible enum, which a producer may not write', () => {
  const shape = shapeOf({ properties: { reason: { type: 'string', enum: ['late'], 'x-extensible-enum': true } } })
  expect([shape.checkRead({ reason: 'lost', more: 1 }), shape.checkWrite({ reason: 'late' })]).toEqual([
    undefined,
    undefined,
  ])
  expect(said(shape.checkWrite({ reason: 'lost' }))).toBe('/reason must be "late"')
  expect(said(shape.checkWrite({ reson: 'late' }))).toBe(
    '/reson is not declared in the contract (did you mean "reason"?)',
  )
})

test('absent and null stay distinct, and a default fills nothing in', () => {
  const shape = shapeOf(
    {
      required: ['a'],
      properties: {
        a: { type: ['string', 'null'] },
        b: { type: 'string', default: 'x' },
        c: { type: 'string', enum: ['x'], nullable: true },
        d: { ...ref('D'), nullable: true },
      },
    },
    { D: { type: 'object' } },
  )
  const value = { a: null, c: null, d: null }
  expect(shape.checkWrite(value)).toBeUndefined()
  expect(value).toEqual({ a: null, c: null, d: null })
  expect([{}, { a: null, b: null }].map((wrong) => said(shape.checkRead(wrong)))).toEqual([
    '/a is required',
    '/b must be a string',
  ])
})

describe('a violation names the field and holds no value', () => {
  const method = (kind: string, field: string) => ({
    type: 'object',
    required: ['kind', field],
    properties: { kind: { const: kind }, [field]: { type: 'string', minLength: 8 } },
  })
  const payload = { properties: { pay: { oneOf: [ref('Card'), ref('Bank'), { type: 'null' }] } } }

  test.for([
    [{ kind: 'bank', iban: 'SECRET' }, '/pay/iban must have at least 8 characters'],
    [{ kind: 'bank' }, '/pay/iban is required'],
    [{ kind: 'SECRET' }, '/pay/kind must be "card" or "bank"'],
    ['SECRET', '/pay must be an object or null'],
  ])('%j', ([pay, expected]) => {
    const shape = shapeOf(payload, { Card: method('card', 'number'), Bank: method('bank', 'iban') })
    expect([said(shape.checkRead({ pay })), said(shape.checkWrite({ pay }))]).toEqual([expected, expected])
  })
})

describe('inheritance by discriminator', () => {
  const pet = {
    type: 'object',
    discriminator: 'kind',
    required: ['kind'],
    properties: { kind: { type: 'string' }, name: { type: 'string' } },
  }
  const children = {
    Cat: { allOf: [ref('Pet'), { properties: { lives: { type: 'integer' } } }] },
    Dog: { allOf: [ref('Pet'), { properties: { barks: { type: 'boolean' } } }] },
  }

  test.for([pet, { ...pet, oneOf: [ref('Cat'), ref('Dog')] }])('picks the child by its name: %#', (Pet) => {
    const shape = shapeOf(ref('Pet'), { Pet, ...children })
    expect(shape.checkWrite({ kind: 'Cat', name: 'Tom', lives: 9 })).toBeUndefined()
    expect(said(shape.checkRead({ kind: 'Dog', barks: 1 }))).toBe('/barks must be true or false')
    expect(shape.checkWrite({ kind: 'Dog', lives: 9 })?.pointer).toBe('/lives')
  })

  test('follows a mapping', () => {
    const discriminator = { propertyName: 'kind', mapping: { cat: '#/components/schemas/Cat', dog: 'Dog' } }
    const shape = shapeOf(ref('Pet'), { Pet: { ...pet, discriminator, oneOf: [ref('Cat'), ref('Dog')] }, ...children })
    expect(['cat', 'dog', 'Cat'].map((kind) => !shape.checkRead({ kind }))).toEqual([true, true, false])
  })
})

test('a large graph of schemas compiles, and a value too deep to check is a violation', () => {
  const size = 2000
  const node = (n: number) => [`S${n}`, { type: 'object', properties: { next: ref(`S${(n + 1) % size}`) } }]
  const shape = shapeOf(ref('S0'), Object.fromEntries(Array.from({ length: size }, (_, n) => node(n))))
  expect(said(shape.checkWrite({ next: { next: 1 } }))).toBe('/next/next must be an object')
  expect(shape.checkRead({ next: { next: {} } })).toBeUndefined()

  const deep = JSON.parse(`${'['.repeat(100_000)}${']'.repeat(100_000)}`)
  expect(said(shapeOf(ref('List'), { List: { items: ref('List') } }).checkRead(deep))).toMatch(/nested too deeply/)
})

test.each([
  [{ prefixItems: [{ type: 'string' }], contains: { const: 'a' } }, [], ['a']],
  [{ prefixItems: [true, true, { type: 'string' }], uniqueItems: true }, [1, 1], [1, 2]],
  [{ not: { prefixItems: [{ type: 'string' }, { type: 'string' }] } }, ['a'], [1, 'a']],
  [{ anyOf: [{ prefixItems: [true, { type: 'string' }], contains: { const: 1 } }, { type: 'null' }] }, [2], [1]],
])('an array that is shorter than its tuple is held to the whole of %j', (schema, refused, accepted) => {
  const validate = compileSchema(schema)
  expect([validate(refused), validate(accepted)]).toEqual([false, true])
})

const closed = { unevaluatedProperties: false }
test.each([
  ['an empty list after a good one', { items: { contains: { const: 1 } } }, [[1], []], [[1], [2, 1]]],
  ['a condition with no branches', { if: { properties: { a: { const: 1 } } }, ...closed }, { a: 2 }, { a: 1 }],
  [
    'a condition that fails',
    { if: { properties: { a: { const: 1 } } }, else: { minProperties: 1 }, ...closed },
    { a: 2 },
    { a: 1 },
  ],
  ['items that contains does not match', { contains: { const: 1 }, unevaluatedItems: false }, [1, 2], [1, 1]],
  [
    'items in a branch',
    { anyOf: [{ items: { type: 'string' } }, true], unevaluatedItems: false },
    ['a', 1],
    ['a', 'b'],
  ],
  ['a field named like a method', { anyOf: [{ properties: { a: true } }], ...closed }, { toString: 1 }, { a: 1 }],
])('validators follow the specification on %s', (_, schema, refused, accepted) => {
  const validate = compileSchema(schema)
  expect([validate(refused), validate(accepted)]).toEqual([false, true])
})

test('a closed recursive union is checked without doubling the work at each level', () => {
  const $defs = { Tree: { anyOf: [{ properties: { next: { $ref: '#/$defs/Tree' } } }], ...closed } }
  const check = compileCheck({ $ref: '#/$defs/Tree', $defs })
  const leaf = {}
  const tree = Array.from({ length: 60 }).reduce((next) => ({ next }), leaf)
  expect(check(tree)).toBeUndefined()
  Object.assign(leaf, { stray: 1 })
  expect(said(check({ stray: 1 }))).toBe('/stray is not declared in the contract')
  expect(check(tree)).toBeDefined()
})
