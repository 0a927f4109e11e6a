import { nameOfReference } from '../../contract/definitions.js'
import { isObject, type JsonSchema } from '../../contract/json.js'

/** A definition that applies itself to the very same value, on which a validator would never finish. */
export function findLoop(definitions: Readonly<Record<string, JsonSchema>>): string | undefined {
  const state = new Map<string, 'open' | 'done'>()
  for (const start of Object.keys(definitions)) {
    const stack = [start]
    for (let name = stack.at(-1); name !== undefined; name = stack.at(-1)) {
      if (state.has(name)) {
        state.set(name, 'done')
        stack.pop()
        continue
      }
      state.set(name, 'open')
      for (const next of appliedInPlace(definitions[name])) {
        if (state.get(next) === 'open') return next
        if (!state.has(next)) stack.push(next)
      }
    }
  }
  return undefined
}

function appliedInPlace(schema: unknown): string[] {
  if (!isObject(schema)) return []
  const { $ref, allOf, anyOf, oneOf, not, dependentSchemas } = schema
  const parts = [allOf, anyOf, oneOf, not, schema.if, schema.then, schema.else, Object.values(dependentSchemas ?? {})]
  return [...(typeof $ref === 'string' ? [nameOfReference($ref)] : []), ...parts.flat().flatMap(appliedInPlace)]
}
