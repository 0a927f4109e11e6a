import { type Definitions, nameOfReference } from '../../contract/definitions.js'
import { isObject } from '../../contract/json.js'
import { LIMITS } from '../limits.js'

/**
 * A definition that applies others to the very same value without end, so that a validator would never finish, or
 * past the limit.
 */
export function findLoop(definitions: Definitions): { name: string; isEndless: boolean } | undefined {
  const depths = new Map<string, number>()
  const path: string[] = []
  let fault: { name: string; isEndless: boolean } | undefined
  const depthOf = (name: string): number => {
    if (path.includes(name)) fault ??= { name, isEndless: true }
    if (path.length + (depths.get(name) ?? 0) > LIMITS.referenceDepth) fault ??= { name, isEndless: false }
    if (!fault && !depths.has(name)) {
      path.push(name)
      depths.set(
        name,
        appliedInPlace(definitions[name]).reduce((most, next) => Math.max(most, depthOf(next) + 1), 0),
      )
      path.pop()
    }
    return depths.get(name) ?? 0
  }
  Object.keys(definitions).forEach(depthOf)
  return fault
}

function appliedInPlace(schema: unknown, names: string[] = []): string[] {
  if (Array.isArray(schema)) for (const branch of schema) appliedInPlace(branch, names)
  if (!isObject(schema)) return names
  const { $ref, allOf, anyOf, oneOf, not, dependentSchemas } = schema
  if (typeof $ref === 'string') names.push(nameOfReference($ref))
  for (const part of [allOf, anyOf, oneOf, not, schema.if, schema.then, schema.else])
    if (part) appliedInPlace(part, names)
  return dependentSchemas ? appliedInPlace(Object.values(dependentSchemas), names) : names
}
