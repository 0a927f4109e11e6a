import { expect, test } from 'vitest'
import { findBreaks, inhabitant, sample } from '../../src/compat/prover/index.js'
import { compileSchema } from '../../src/contract/ajv.js'

const object = (properties, more) => ({ type: 'object', properties, ...more })
const [text, integer] = [{ type: 'string' }, { type: 'integer' }]
const found = (a, b) =>
  findBreaks(a, b)
    .breaks.map(({ pointer, schemaPointer }) => `${pointer} ${schemaPointer}`)
    .sort()

test('every break is listed, each with a witness that breaks nothing else', () => {
  const a = object({ id: text, total: integer, x: text, y: text }, { additionalProperties: false })
  const b = object({ id: text, total: { maximum: 5 } }, { required: ['id'], additionalProperties: false })
  expect(found(a, b)).toEqual([
    '/id /required',
    '/total /properties/total/maximum',
    '/x /additionalProperties',
    '/y /additionalProperties',
  ])
  const validate = compileSchema(b, { allErrors: true })
  for (const { witness } of findBreaks(a, b).breaks) expect(validate(witness) || validate.errors.length).toBe(1)
})

test('a break inside a cycle is listed once', () => {
  const tree = (name) => ({ $ref: '#/$defs/T', $defs: { T: object({ name, kids: { items: { $ref: '#/$defs/T' } } }) } })
  expect(found(tree(text), tree(integer))).toEqual(['/name /$defs/T/properties/name/type'])
})

test('hundreds of breaks in one object are all listed', () => {
  const wide = (maxLength) => {
    const names = Array.from({ length: 300 }, (_, at) => `f${at}`)
    return object(Object.fromEntries(names.map((name) => [name, { ...text, maxLength }])), { required: names })
  }
  const { breaks, undecided } = findBreaks(wide(11), wide(10))
  expect([breaks.length, undecided]).toEqual([300, []])
})

test('a value that needs a deeper one is found once that one is', () => {
  const needs = (name) => object({ next: { $ref: `#/$defs/${name}` } }, { required: ['next'] })
  const $defs = {
    A: needs('B'),
    B: needs('C'),
    C: { anyOf: [needs('A'), { ...needs('D'), maxProperties: 1 }] },
    D: { items: { $ref: '#/$defs/A' }, type: 'array' },
  }
  expect(inhabitant({ $ref: '#/$defs/A', $defs }).value).toEqual({ next: { next: { next: [] } } })
})

test('a new branch of a union hides no break in another', () => {
  const kind = (name, size) => object({ kind: { const: name }, size }, { required: ['kind'] })
  const a = { oneOf: [kind('new', text), kind('x', text), kind('y', text)] }
  expect(found(a, { oneOf: [kind('x', text), kind('y', integer)] })).toEqual([
    ' /oneOf',
    '/size /oneOf/1/properties/size/type',
  ])
})

test('a break that plain ajv cannot see is shown all the same, since generated validators see it', () => {
  const a = { type: 'array', contains: { const: 1 } }
  const b = { ...a, unevaluatedItems: false }
  const { breaks, undecided } = findBreaks(a, b)
  expect([breaks.map(({ keyword }) => keyword), undecided]).toEqual([['unevaluatedItems'], []])
  expect([a, b].map((schema) => compileSchema(schema)(breaks[0].witness))).toEqual([true, false])
})

test('an undecided field hides no break in another', () => {
  const a = object({ code: { ...text, pattern: '^(a+)\\1$' }, size: text })
  expect(findBreaks(a, object({ code: { pattern: '^(aa)+$' }, size: integer }))).toMatchObject({
    breaks: [{ pointer: '/size', keyword: 'type', sourcePointer: '/properties/size' }],
    undecided: [{ pointer: '/code', schemaPointer: '/properties/code' }],
  })
})

test('a schema that only an endless value could fit is empty', () => {
  expect(inhabitant(object({ next: { $ref: '#' } }, { required: ['next'] }))).toEqual({ verdict: 'empty' })
  expect(() => sample(false)).toThrow('accepts no value')
})

test('samples are valid, varied and repeatable', () => {
  const schema = object(
    {
      id: { ...text, format: 'uuid' },
      currency: { ...text, pattern: '^[A-Z]{3}$' },
      note: { ...text, examples: ['gift'] },
    },
    { required: ['id', 'currency'] },
  )
  const samples = [...Array(20).keys()].map((seed) => sample(schema, { seed }))
  expect(samples.every((value) => compileSchema(schema)(value))).toBe(true)
  expect(new Set(samples.map(({ id }) => id)).size).toBe(20)
  expect(new Set(samples.map(({ note }) => note))).toEqual(new Set(['gift', undefined]))
  expect(sample(schema, { seed: 3 })).toEqual(samples[3])
})

test('a break in a definition with 2^30 uses is listed once', () => {
  const chain = (leaf) => {
    const level = (depth) => object({ a: { $ref: `#/$defs/${depth + 1}` }, b: { $ref: `#/$defs/${depth + 1}` } })
    return { $ref: '#/$defs/0', $defs: { ...Array.from({ length: 30 }, (_, depth) => level(depth)), 30: leaf } }
  }
  expect(findBreaks(chain(text), chain(integer))).toMatchObject({
    breaks: [{ schemaPointer: '/$defs/30/type' }],
    undecided: [],
  })
}, 30_000)
