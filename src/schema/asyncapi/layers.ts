import { type Definitions, nameOfReference } from '../../contract/definitions.js'
import { isObject } from '../../contract/json.js'
import type { Node } from '../source/node.js'
import type { Resolver } from '../source/resolver.js'
import type { Severity } from '../source/sources.js'

/** One object of a document that is written in several places, the strongest first: beside a `$ref`, behind it, in traits. */
export type Layers = readonly Node[]

export function fieldOf(layers: Layers, name: string): Node | undefined {
  for (const layer of layers) {
    const field = layer.get(name)
    if (field) return field
  }
  return undefined
}

/** A field of the Kafka binding of a channel or message. */
export function kafkaBinding(layers: Layers, name: string, resolver: Resolver, severity: Severity): Node | undefined {
  const bindings = layers.flatMap((layer) => resolver.follow(layer.get('bindings'), severity) ?? [])
  return fieldOf(
    bindings.flatMap((binding) => resolver.follow(binding.get('kafka'), severity) ?? []),
    name,
  )
}

/** JSON Merge Patch, by which traits combine, on canonical schemas. It looks through a `$ref` where both sides have fields. */
export function mergePatch(weak: unknown, strong: unknown, definitions: Definitions, depth = 0): unknown {
  if (!isObject(weak) || !isObject(strong) || depth > MAX_MERGE_DEPTH) return strong
  if (typeof weak.$ref === 'string' && weak.$ref === strong.$ref) return { ...weak, ...strong }
  const merged = new Map(Object.entries(inlined(weak, definitions)))
  for (const [key, value] of Object.entries(inlined(strong, definitions))) {
    merged.set(key, mergePatch(merged.get(key), value, definitions, depth + 1))
  }
  return Object.fromEntries(merged)
}

/** Two recursive schemas could be merged for ever. Headers are flat, so this is far more than any needs. */
const MAX_MERGE_DEPTH = 8

function inlined(schema: Record<string, unknown>, definitions: Definitions): Record<string, unknown> {
  const { $ref, ...beside } = schema
  const target = typeof $ref === 'string' ? definitions[nameOfReference($ref)] : undefined
  return isObject(target) ? { ...target, ...beside } : schema
}
