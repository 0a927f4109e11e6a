import type { Place } from '../model.js'
import type { Node } from '../source/node.js'
import type { Resolver } from '../source/resolver.js'

const WRITTEN_AS = new Map([
  ['prefixItems', 'items'],
  ['items', 'additionalItems'],
  ['dependentRequired', 'dependencies'],
  ['dependentSchemas', 'dependencies'],
])

/** Where a path of the canonical form was written, in whichever of `written` has the most of it. */
export function placeAlong(path: readonly string[], written: readonly Node[], resolver: Resolver): Place {
  const reached = written.map((node) => walk(node, path, resolver))
  return reached.reduce((best, other) => (other.steps > best.steps ? other : best)).node.place()
}

function walk(from: Node, path: readonly string[], resolver: Resolver): { node: Node; steps: number } {
  let node = from
  let unwrapped: Node | undefined
  let steps = 0
  for (; steps < path.length; steps++) {
    const key = path[steps] as string
    if (node.at('schemaFormat')) node = node.at('schema') ?? node
    // `nullable` became a union that was never written.
    if (key === 'anyOf' && node.at('nullable')?.value === true && node !== unwrapped) {
      unwrapped = node
      steps++
      continue
    }
    const isTuple = key === 'items' && Array.isArray(node.at('items')?.value)
    const step = (holder: Node | undefined): Node | undefined =>
      (isTuple ? undefined : holder?.at(key)) ?? holder?.at(WRITTEN_AS.get(key) ?? key)
    const next = step(node) ?? step(resolver.follow(node, 'quiet'))
    if (!next) break
    node = next
  }
  return { node, steps }
}
