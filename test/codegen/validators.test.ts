import { expect, test } from 'vitest'
import { compileSchema } from '../../src/contract/ajv.js'

test.each([
  [{ prefixItems: [{ type: 'string' }], contains: { const: 'a' } }, [], ['a']],
  [{ prefixItems: [true, true, { type: 'string' }], uniqueItems: true }, [1, 1], [1, 2]],
  [{ not: { prefixItems: [{ type: 'string' }, { type: 'string' }] } }, ['a'], [1, 'a']],
  [{ anyOf: [{ prefixItems: [true, { type: 'string' }], contains: { const: 1 } }, { type: 'null' }] }, [2], [1]],
])('an array that is shorter than its tuple is held to the whole of %j', (schema, refused, accepted) => {
  const validate = compileSchema(schema)
  expect([validate(refused), validate(accepted)]).toEqual([false, true])
})
