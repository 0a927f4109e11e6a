import { describe, expect, test } from 'vitest'
import { documentOf, errorsOf, eventsOf, shapeOf, warningsOf } from './support.js'

const holding = (payload: unknown, rest = {}) => ({ 'a.json': documentOf({ A: { payload, ...rest } }) })

describe('nothing quietly becomes "anything is valid"', () => {
  test.for([
    [{ requried: ['id'] }, /misspelt-keyword "requried" .* Did you mean "required"/],
    [{ maxlength: 3 }, /Did you mean "maxLength"/],
    [{ properties: { a: { ref: '#/x' } } }, /Did you mean "\$ref"/],
    [{ 'x-extensible-enums': ['a'] }, /Did you mean "x-extensible-enum"/],
    [{ prefixItems: [{}] }, /wrong-dialect "prefixItems" .* 2020-12, but this schema is draft-07/],
    [{ $schema: 'http://json-schema.org/draft-03/schema#' }, /wrong-dialect/],
    [{ type: 'strng' }, /"strng" is not a type. Did you mean "string"/],
    [{ minLength: '3' }, /"minLength" must be a whole number/],
    [{ properties: { id: { required: true } } }, /"required" must be a list/],
    [{ properties: { id: 'string' } }, /A schema must be a mapping/],
    [{ enum: [] }, /"enum" must be a list of one or more/],
    [{ pattern: '(' }, /invalid-pattern/],
    [{ pattern: '\\A\\p{Alnum}+\\z' }, /invalid-pattern .*\\A/],
    [{ patternProperties: { '*': {} } }, /invalid-pattern/],
    [JSON.parse('{"properties":{"__proto__":{}}}'), /cannot be called "__proto__"/],
    [{ schemaFormat: 'application/vnd.apache.avro;version=1.9.0', schema: {} }, /unsupported-format A .* Avro/],
    [{ schemaFormat: 'application/vnd.google.protobuf;version=3', schema: 'message A {}' }, /Protobuf/],
    [{ schemaFormat: 'application/x-ours', schema: {} }, /unknown schemaFormat "application\/x-ours"/],
    [{ type: 'record', name: 'A', fields: [] }, /Avro/],
  ] as const)('%j is refused', ([payload, expected]) => {
    expect(errorsOf(holding(payload))).toEqual([expect.stringMatching(expected)])
  })

  test('--lenient turns a misspelling into a warning, and nothing else', () => {
    expect(warningsOf(holding({ requried: ['id'] }), { lenient: true })).toEqual([expect.stringMatching(/ignored/)])
    expect(errorsOf(holding({ type: 'strng' }), { lenient: true })).toHaveLength(1)
  })

  test('with --lenient, a keyword of a later draft applies', () => {
    const tuple = { prefixItems: [{ type: 'string' }], items: false }
    expect(eventsOf(holding(tuple), { lenient: true })[0].payload.schema).toEqual(tuple)
  })

  test('messages in other formats are left out only by choice', () => {
    const tree = { 'a.json': documentOf({ A: { payload: { $ref: 'a.avsc' } }, B: { payload: {} } }) }
    expect(errorsOf(tree)).toEqual([expect.stringContaining('--skip-unsupported')])
    expect(eventsOf(tree, { skipUnsupported: true }).map(({ name }) => name)).toEqual(['B'])
  })

  test.for([
    [holding({ type: 'object', counts: { type: 'integer' } }), /belongs under "properties"/],
    [holding({ type: 'string', enum: [1.1] }), /Put it in quotes/],
    [holding(undefined), /no payload schema/],
    [holding({}, { hedaers: {} }), /Did you mean "headers"/],
    [holding({}, { bindings: { kafka: { key: { type: 'long' } } } }), /"long" is not a type/],
  ] as const)('a doubtful contract gets a warning: %#', ([tree, expected]) => {
    expect(warningsOf(tree)).toEqual([expect.stringMatching(expected)])
  })

  test('a misspelt field that decides the wire is refused', () => {
    expect(errorsOf(holding(undefined, { paylod: {} }))[0]).toMatch(/Did you mean "payload"/)
    expect(errorsOf(holding({}, { 'x-kye': '/id' }))[0]).toMatch(/Did you mean "x-key"/)
  })
})

test('extensions, harmless extras and formats of the author are ordinary', () => {
  const payload = { type: 'string', format: 'sku', example: 'a', xml: { name: 'a' }, 'x-owner': 'us', tsType: 'any' }
  expect(warningsOf(holding(payload))).toEqual([])
  expect(eventsOf(holding(payload))[0].payload.schema).toEqual({ type: 'string', format: 'sku', examples: ['a'] })
})

test('fields may be named like keywords', () => {
  const shape = shapeOf({
    properties: { requried: { const: 1 }, $ref: { const: 2 }, schemaFormat: { const: 3 }, $id: {} },
  })
  expect(shape.checkWrite({ requried: 1, $ref: 2, schemaFormat: 3 })).toBeUndefined()
  expect(shape.checkRead({ $ref: 1 })?.pointer).toBe('/$ref')
})

test.for([
  [{ $schema: 'http://json-schema.org/draft-04/schema#', minimum: 1, exclusiveMinimum: true }, 2, 1],
  [{ items: [{ type: 'string' }], additionalItems: false }, ['a'], ['a', 'b']],
  [{ dependencies: { a: ['b'], c: { required: ['d'] } } }, { a: 1, b: 1 }, { c: 1 }],
  [{ schemaFormat: 'application/schema+json;version=2020-12', schema: { prefixItems: [{ const: 1 }] } }, [1], [2]],
  [{ schemaFormat: 'application/vnd.oai.openapi;version=3.0.0', schema: { type: 'string', nullable: true } }, null, 1],
  [
    {
      $schema: 'https://json-schema.org/draft/2019-09/schema',
      allOf: [{ properties: { a: {} } }],
      unevaluatedProperties: false,
    },
    { a: 1 },
    { b: 1 },
  ],
])('each dialect keeps its meaning: %j', ([payload, valid, invalid]) => {
  const shape = shapeOf(payload)
  expect([shape.checkRead(valid), shape.checkRead(invalid)]).toEqual([undefined, expect.anything()])
})
