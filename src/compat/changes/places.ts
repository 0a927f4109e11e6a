import type { JsonSchema, SchemaObject } from '../../contract/json.js'
import {
  areDisjoint,
  certainParts,
  declaredNames,
  entriesOf,
  fieldSchemas,
  itemSchema,
  requiredNames,
  schemasIn,
} from '../../contract/schema-parts.js'
import type { Locator } from './locate.js'

/** One place in a payload, with the parts that describe it in each of two schemas. */
export interface SharedPlace {
  /** `*` stands for any name of a map, and an array's first free index for all that follow. */
  readonly path: readonly string[]
  readonly own: readonly SchemaObject[]
  readonly other: readonly SchemaObject[]
}

/**
 * Walks two schemas side by side, for what sets of values cannot show: which fields and formats are declared. Each
 * branch of a union in `own` is set against the branches in `other` that could stand for it. A shared or recursive
 * schema is visited once, at its shallowest place.
 */
export function sharedPlaces(own: Locator, other: Locator): SharedPlace[] {
  const places: SharedPlace[] = []
  const seen = new Set<string>()
  const queue: [string[], unknown[], unknown[]][] = [[[], [own.root], [other.root]]]
  for (const [path, ownNodes, otherNodes] of queue) {
    for (const variant of variantsOf(own, ownNodes)) {
      const facts = own.outlineOf(variant.nodes)
      let hasCounterpart = !areDisjoint({ ...facts, tags: new Map() }, other.outlineOf(otherNodes))
      const counterparts = other.parts(otherNodes, (branches) => {
        const fitting = branches.filter((branch) => !areDisjoint(facts, other.outlineOf([branch])))
        const alike = fitting.filter((branch) => requirements(other, [branch]) === variant.requirements)
        if (fitting.length === 0) hasCounterpart = false
        return alike.length > 0 ? alike : fitting
      })
      const key = [keyOf(own, variant.parts), keyOf(other, counterparts)].join('|')
      if (!hasCounterpart || seen.has(key)) continue
      seen.add(key)
      places.push({ path, own: variant.parts, other: counterparts })

      const step = (name: string, below: (part: SchemaObject) => unknown): void => {
        const nodes = variant.parts.flatMap((part) => below(part) ?? [])
        if (nodes.length > 0) queue.push([[...path, name], nodes, counterparts.flatMap((part) => below(part) ?? [])])
      }
      const kept = new Set(counterparts.flatMap(declaredNames))
      for (const name of new Set(variant.parts.flatMap(declaredNames))) {
        if (kept.has(name)) step(name, (part) => fieldSchemas(part, name))
      }
      step('*', (part) =>
        [part.additionalProperties, ...entriesOf(part.patternProperties).map(([, schema]) => schema)].filter(Boolean),
      )
      const length = Math.max(0, ...variant.parts.map((part) => schemasIn(part.prefixItems).length))
      for (let index = 0; index <= length; index++) step(String(index), (part) => itemSchema(part, index))
    }
  }
  return places
}

interface Variant {
  /** What certainly applies in this variant. */
  readonly nodes: readonly unknown[]
  readonly parts: readonly SchemaObject[]
  /** The names that its branch requires, which tell branches apart where no field's value does. */
  readonly requirements: string | undefined
}

/** One variant for each branch of each union, and for each of the branches within that. */
function variantsOf(
  schema: Locator,
  nodes: readonly unknown[],
  branch?: JsonSchema,
  split = new Set<SchemaObject>(),
): Variant[] {
  const scope = certainParts(schema.root, branch === undefined ? nodes : [branch]).filter((part) => !split.has(part))
  const branches = scope.flatMap((part) => [part.anyOf, part.oneOf].flatMap(schemasIn))
  if (branches.length > 0) {
    const within = new Set([...split, ...scope])
    return branches.flatMap((inner) => variantsOf(schema, [...nodes, inner], inner, within))
  }
  const required = branch === undefined ? undefined : requirements(schema, [branch])
  return [{ nodes, parts: schema.parts(nodes, () => []), requirements: required || undefined }]
}

function requirements(schema: Locator, nodes: readonly unknown[]): string {
  return [...new Set(certainParts(schema.root, nodes).flatMap(requiredNames))].sort().join()
}

/** A bare `$ref` adds nothing, and leaving it out makes every use of a definition the same place. */
function keyOf(schema: Locator, parts: readonly SchemaObject[]): string {
  const own = parts.filter(
    (part) => !('$ref' in part) || 'properties' in part || 'required' in part || 'format' in part,
  )
  return own
    .map((part) => schema.pointerOf(part))
    .sort()
    .join()
}
