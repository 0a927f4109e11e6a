import fc from 'fast-check'
import { expect, test } from 'vitest'
import { literal } from '../../src/codegen/syntax.js'
import { documentOf } from '../schema/support.js'
import { codeOf, importCode, typeErrors } from './support.js'

const SEED = Number(process.env.SEED ?? 3)
const NAMES = ['a', 'b', 'first-name', 'constructor']
const scalar = fc.constantFrom('x', 'y', '', 0, 1, -2, true, false, null)
const anyValue = fc.oneof(
  { weight: 3, arbitrary: scalar },
  fc.array(scalar, { maxLength: 2 }),
  fc.dictionary(fc.constantFrom('a', 'b', 'z'), scalar, { maxKeys: 2, noNullPrototype: true }),
)
const SHARED = {
  Point: { type: 'object', required: ['a'], properties: { a: { type: 'number' } } },
  Tree: { type: 'object', properties: { b: { type: 'array', items: { $ref: '#/components/schemas/Tree' } } } },
}

/** With `exact`, only what a TypeScript type can say in full. */
function schemas(exact: boolean) {
  return fc.letrec((tie) => {
    const child = tie('schema')
    const names = fc.subarray(exact ? NAMES.slice(0, 3) : NAMES, { minLength: 1 })
    const fields = names.chain((chosen) =>
      fc.record({
        properties: fc.record(Object.fromEntries(chosen.map((name) => [name, child]))),
        required: fc.subarray(chosen),
      }),
    )
    const object = fields.map((parts) => ({ type: 'object', ...parts }))
    const merged = (...parts) => fc.tuple(...parts).map((all) => Object.assign({}, ...all))
    const tagged = (tag) =>
      object.map((o) => ({
        ...o,
        properties: { ...o.properties, kind: { const: tag } },
        required: [...o.required, 'kind'],
      }))
    const leaves = fc.oneof(
      fc.constantFrom('string', 'number', 'boolean', 'null').map((type) => ({ type })),
      fc.constantFrom({ type: ['string', 'null'] }, { type: 'number', nullable: true }, { type: 'object' }, {}),
      fc.constantFrom({ type: 'string', enum: ['x', 'y'], nullable: true }, { type: ['string', 'null'], enum: ['x'] }),
      fc.uniqueArray(scalar, { minLength: 1, maxLength: 3 }).map((values) => ({ enum: values })),
      fc.constantFrom('Point', 'Tree').map((name) => ({ $ref: `#/components/schemas/${name}` })),
      fc.constant({ $ref: '#/components/schemas/Point', nullable: true }),
      fc.constant({ type: 'string', 'x-extensible-enum': ['x'] }),
    )
    const expressible = [
      object,
      child.map((items) => ({ type: 'array', items })),
      fc.tuple(child, child).map((items) => ({ type: 'array', items, additionalItems: false, minItems: 1 })),
      child.map((additionalProperties) => ({ type: 'object', additionalProperties })),
      fc.tuple(child, child).map((anyOf) => ({ anyOf })),
      fc.tuple(tagged('x'), tagged('y')).map((oneOf) => ({ oneOf })),
      fc.constant({ allOf: [{ $ref: '#/components/schemas/Tree' }, { required: ['b'] }] }),
    ]
    const others = [
      fc.constantFrom({ type: 'integer', minimum: 0 }, { type: 'string', minLength: 1 }, { not: { type: 'null' } }),
      merged(object, fc.record({ additionalProperties: fc.oneof(fc.boolean(), child) })),
      merged(object, fc.record({ patternProperties: fc.record({ '^[az]': child }) })),
      merged(object, fc.record({ oneOf: fc.tuple(fields, fields) })),
      merged(object, fc.record({ allOf: fc.tuple(fields, fc.record({ required: names })) })),
      merged(object, fc.record({ if: fields, then: fields, else: fields }, { requiredKeys: ['if'] })),
      merged(object, fc.record({ dependencies: fc.record({ a: fc.oneof(fields, names) }) })),
      merged(object, fc.constant({ $ref: '#/components/schemas/Point' })),
      fc.tuple(object, object).map((allOf) => ({ allOf })),
      fc.tuple(child, child).map((oneOf) => ({ oneOf })),
    ]
    return { schema: fc.oneof({ maxDepth: 3, depthSize: 'medium' }, leaves, ...expressible, ...(exact ? [] : others)) }
  }).schema
}

/** Values that are near a schema: most fit it, and some are wrong in one place. */
function near(schema, depth = 0) {
  if (typeof schema !== 'object' || depth > 5) return anyValue
  const ways = []
  const spread = (parts) =>
    fc
      .tuple(...parts)
      .map((all) =>
        all.every((v) => v && typeof v === 'object' && !Array.isArray(v)) ? Object.assign({}, ...all) : all[0],
      )
  if (schema.$ref) ways.push(near(SHARED[schema.$ref.split('/').pop()], depth + 1))
  if (schema.enum || 'const' in schema) ways.push(fc.constantFrom(...(schema.enum ?? [schema.const])))
  if (schema.properties) {
    const entries = Object.entries(schema.properties).map(([name, field]) => [name, near(field, depth + 1)])
    ways.push(fc.record(Object.fromEntries(entries), { requiredKeys: schema.required ?? [], noNullPrototype: true }))
  }
  if (schema.additionalProperties)
    ways.push(fc.record({ z: near(schema.additionalProperties, depth + 1) }, { noNullPrototype: true }))
  if (Array.isArray(schema.items)) ways.push(fc.tuple(...schema.items.map((item) => near(item, depth + 1))))
  else if (schema.items) ways.push(fc.array(near(schema.items, depth + 1), { maxLength: 2 }))
  const branches = schema.anyOf ?? schema.oneOf ?? (schema.if && [schema.then ?? schema.if, schema.else ?? schema.if])
  if (branches) ways.push(fc.oneof(...branches.map((branch) => near(branch, depth + 1))))
  ways.push(...(schema.allOf ?? []).filter((part) => part.properties || part.$ref).map((part) => near(part, depth + 1)))
  const typed = { string: 'x', number: 1, integer: 1, boolean: true, null: null }[[schema.type].flat()[0]]
  if (ways.length === 0 && typed !== undefined) ways.push(fc.constant(typed))
  return ways.length === 0 ? anyValue : fc.oneof({ weight: 8, arbitrary: spread(ways) }, anyValue)
}

/** Each value's fate with the compiler and with both validators. */
async function verdicts(exact: boolean) {
  const payloads = fc
    .sample(schemas(exact), { seed: SEED, numRuns: 200 })
    .map((schema) => JSON.parse(JSON.stringify(schema)))
  const messages = Object.fromEntries(payloads.map((payload, index) => [`M${index}`, { payload }]))
  const code = codeOf({ 'api.json': documentOf(messages, { components: { schemas: SHARED } }) })
  const module = await importCode(code)
  const cases = payloads.flatMap((schema, index) =>
    fc.sample(near(schema), { seed: SEED + index, numRuns: 12 }).map((value) => ({ name: `M${index}`, schema, value })),
  )
  const lines = cases.map(
    ({ name, value }, index) => `const v${index}: g.${name} = ${literal(value).replaceAll('\n', '')}`,
  )
  const errors = typeErrors({
    'index.ts': code,
    'values.ts': `import type * as g from './index.js'\n${lines.join('\n')}`,
  })
  expect(errors.filter((error) => !error.startsWith('values.ts'))).toEqual([])
  const refused = new Set(errors.map((error) => Number(/\((\d+),/.exec(error)[1]) - 2))
  return cases.map(({ name, schema, value }, index) => ({
    shown: JSON.stringify({ value, schema }),
    compiles: !refused.has(index),
    writable: !module[name].payload.checkWrite(value),
    readable: module[name].is(value),
  }))
}

const shortest = (cases) =>
  cases
    .map(({ shown }) => shown)
    .sort((a, b) => a.length - b.length)
    .slice(0, 4)

test('whatever a producer may write compiles', async () => {
  const all = await verdicts(false)
  expect(shortest(all.filter(({ writable, compiles }) => writable && !compiles))).toEqual([])
  expect(all.filter(({ writable }) => writable).length).toBeGreaterThan(300)
})

test('where types can say all that a schema does, whatever compiles is accepted by consumers', async () => {
  const all = await verdicts(true)
  expect(shortest(all.filter(({ compiles, readable }) => compiles && !readable))).toEqual([])
  expect(shortest(all.filter(({ writable, compiles }) => writable && !compiles))).toEqual([])
  expect(all.filter(({ compiles }) => !compiles).length).toBeGreaterThan(200)
})
