import { hash } from 'node:crypto'
import { type Definitions, nameOfReference, referencedNames, withDefinitions } from '../contract/definitions.js'
import { isObject, type JsonSchema, type SchemaObject } from '../contract/json.js'
import { isAnnotation } from '../contract/producer-schema.js'
import { mapSubschemas } from '../contract/subschemas.js'
import { valueKey } from '../contract/values.js'

export function digest(value: unknown): string {
  return hash('sha256', valueKey(value)).slice(0, 16)
}

const SETS = new Set(['type', 'required', 'enum', 'x-extensible-enum'])

/** One node without its annotations, and with each list whose order means nothing sorted. */
function essentials(node: SchemaObject): SchemaObject {
  const kept: SchemaObject = {}
  for (const keyword in node) {
    const value = node[keyword]
    if (isAnnotation(keyword)) continue
    kept[keyword] = SETS.has(keyword) && Array.isArray(value) ? value.toSorted(byKey) : value
  }
  return kept
}

function byKey(a: unknown, b: unknown): number {
  return valueKey(a) < valueKey(b) ? -1 : 1
}

export function withoutAnnotations(schema: JsonSchema): JsonSchema {
  return isObject(schema) ? mapSubschemas(essentials(schema), withoutAnnotations) : schema
}

/** A schema with each definition that it refers to written out, or named if that would never end. */
interface Unfolded {
  readonly value: JsonSchema
  readonly isRecursive: boolean
}

/** A definition that is met again before it is finished is in a cycle. */
const UNFINISHED: Unfolded = { value: true, isRecursive: true }

const unfolded = new WeakMap<Definitions, Map<string, Unfolded>>()

/**
 * Equal for two schemas that differ only in annotations, in order, or in what is inline and what is behind a `$ref`.
 * That lets the gate pass most events without a proof. Each definition is hashed once, however many events share it.
 */
export function fingerprint(root: JsonSchema, definitions: Definitions): string {
  const known = unfolded.get(definitions) ?? new Map<string, Unfolded>()
  unfolded.set(definitions, known)

  const definition = (name: string): Unfolded => {
    // Depth first with a stack of its own, since a chain of definitions can be longer than the call stack is deep.
    const stack = known.has(name) ? [] : [name]
    for (let top = stack.at(-1); top !== undefined; top = stack.at(-1)) {
      known.set(top, UNFINISHED)
      const body = definitions[top] ?? true
      const next = referencedNames(body).find((other) => !known.has(other))
      if (next === undefined) known.set(stack.pop() as string, unfold(body))
      else stack.push(next)
    }
    return known.get(name) as Unfolded
  }
  const unfold = (schema: JsonSchema): Unfolded => {
    if (!isObject(schema)) return { value: schema, isRecursive: false }
    let isRecursive = false
    let isLeaf = true
    const node = mapSubschemas(essentials(schema), (subschema) => {
      const inner = unfold(subschema)
      isRecursive ||= inner.isRecursive
      isLeaf = false
      return inner.value
    })
    if (typeof node.$ref === 'string') {
      const target = definition(nameOfReference(node.$ref))
      if (target.isRecursive) isRecursive = true
      else if (Object.keys(node).length === 1) return target
      else [node.$ref, isLeaf] = [target.value, false]
    }
    return { value: isLeaf ? node : { digest: digest(node) }, isRecursive }
  }

  const { value, isRecursive } = unfold(root)
  const reached = isRecursive ? Object.keys((withDefinitions(root, definitions) as SchemaObject).$defs ?? {}) : []
  const cycles = reached.filter((name) => definition(name).isRecursive).map((name) => [name, definition(name).value])
  return digest([value, cycles])
}
