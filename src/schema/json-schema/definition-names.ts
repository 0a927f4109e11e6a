import { basename, dirname } from 'node:path'
import { identifier } from '../names.js'
import type { Node } from '../source/node.js'

/** A file's name without its extensions: `money.schema.json` gives `money`. */
export function stemOf(file: string): string {
  return basename(file).replace(/(\.(schema|asyncapi))?\.(json|ya?ml|schema)$/i, '')
}

const GENERIC_STEM = /^(v?[\d._-]+|schema|index|current|latest|payload)$/i
const STRUCTURE =
  /^(\d+|components|schemas?|messages?|channels|publish|subscribe|properties|definitions|\$defs|(all|any|one)Of)$/

/** Names for a shared schema, best first. They depend on where it was written and on nothing around it. */
export function namesFor(node: Node): [string, ...string[]] {
  const { file } = node.source
  const [stem, folder] = [stemOf(file), basename(dirname(file))]
  const path = node.path
  let own: string
  if (path.length === 0) own = GENERIC_STEM.test(stem) ? (node.get('title')?.text ?? `${folder} ${stem}`) : stem
  else if (path.length === 1 || /^(schemas|definitions|\$defs)$/.test(path.at(-2) ?? '')) own = node.key
  else own = path.filter((key) => !STRUCTURE.test(key)).join(' ')
  const qualifiers = path.length === 0 ? [folder] : [stem, `${folder} ${stem}`]
  return [
    identifier(own || stem, 'Schema'),
    ...qualifiers.map((qualifier) => identifier(`${qualifier} ${own}`, 'Schema')),
  ]
}
