import { isObject } from '../../contract/json.js'
import type { Node } from './node.js'

export function split(reference: string): { address: string; fragment: string } {
  // A file's own name may hold a #, as in `c#/money.json`.
  const hash =
    reference[0] === '#' ? 0 : (/#(?![^#]*\.(?:json|ya?ml)(?:#|$))/i.exec(reference)?.index ?? reference.length)
  return { address: reference.slice(0, hash), fragment: decode(reference.slice(hash + 1)) }
}

export function decode(text: string): string {
  try {
    return text.includes('%') ? decodeURIComponent(text) : text
  } catch {
    return text
  }
}

export function isUri(address: string): boolean {
  return /^[a-z][a-z0-9+.-]+:|^\/\//i.test(address)
}

/** The `$id` that makes a node the root of a schema of its own. */
export function idOf(node: Node): string | undefined {
  if (!isObject(node.value)) return undefined
  const id = node.value.$id ?? (node.parent || 'asyncapi' in node.value ? undefined : node.value.id)
  return typeof id === 'string' && id !== '' && !id.startsWith('#') ? id : undefined
}

/** `address` resolved against the `$id`s around `node`. */
export function absoluteUri(address: string, node: Node | undefined): string {
  if (!node) return URL.parse(address, 'local:/')?.href.replace(/#$/, '') ?? address
  const id = idOf(node)
  if (id === undefined) return absoluteUri(address, node.parent)
  const base = absoluteUri(id, node.parent)
  return address === '' ? base : (URL.parse(address, base)?.href ?? address)
}

/** What `#` may mean, best first: the nearest `$id`, the file, then a payload that was pasted in with its definitions. */
export function scopesOf(written: Node): Node[] {
  const identified: Node[] = []
  const pasted: Node[] = []
  for (let node = written.parent; node?.parent; node = node.parent) {
    if (idOf(node)) identified.push(node)
    else if (isObject(node.value) && (node.value.definitions || node.value.$defs)) pasted.push(node)
  }
  identified.push(written.root, ...pasted)
  return identified
}

export interface Descent {
  readonly found: Node | undefined
  readonly last: Node
  readonly missing: string
  readonly rest: readonly string[]
}

export function descend(from: Node, path: readonly string[]): Descent {
  let last = from
  for (let index = 0; index < path.length; index++) {
    const key = path[index] as string
    const next = last.at(key)
    if (!next) return { found: path.join() === '' ? from : undefined, last, missing: key, rest: path.slice(index) }
    last = next
  }
  return { found: last, last, missing: '', rest: [] }
}
