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

/** The best name for a shared schema. It depends on where it was written and on nothing around it. */
export function nameFor(node: Node): string {
  return identifier(wordsFor(node) || stemOf(node.source.file), 'Schema')
}

/** That name, and then those to fall back on. */
export function namesFor(node: Node): [string, ...string[]] {
  const { file } = node.source
  const qualifiers = node.parent ? [stemOf(file), qualifiedStem(file)] : [basename(dirname(file))]
  return [nameFor(node), ...qualifiers.map((qualifier) => identifier(`${qualifier} ${wordsFor(node)}`, 'Schema'))]
}

function wordsFor(node: Node): string {
  const { parent, source } = node
  if (!parent) {
    const stem = stemOf(source.file)
    return GENERIC_STEM.test(stem) ? (node.get('title')?.text ?? qualifiedStem(source.file)) : stem
  }
  if (!parent.parent || /^(schemas|definitions|\$defs)$/.test(parent.key)) return node.key
  return node.path.filter((key) => !STRUCTURE.test(key)).join(' ')
}

function qualifiedStem(file: string): string {
  return `${basename(dirname(file))} ${stemOf(file)}`
}
