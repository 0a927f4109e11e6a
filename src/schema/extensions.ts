import { closest } from '../contract/closest.js'
import { isObject, splitPointer } from '../contract/json.js'
import {
  certainParts,
  declaredNames,
  fieldSchemas,
  invitesOtherFields,
  possibleParts,
} from '../contract/schema-parts.js'
import { type LoadedSchema, MODES, type Mode } from './model.js'
import type { Problems } from './problems.js'
import type { Node } from './source/node.js'

/** Reads `x-compatibility`. */
export function readMode(node: Node | undefined, problems: Problems): Mode | undefined {
  if (!node) return undefined
  const mode = MODES.find((name) => name === node.text?.toLowerCase())
  return mode ?? problems.error(node, 'invalid-extension', `x-compatibility must be one of ${MODES.join(', ')}.`)
}

export function readFlag(node: Node | undefined, problems: Problems): boolean {
  if (node && typeof node.value !== 'boolean')
    problems.error(node, 'invalid-extension', `${node.key} must be true or false.`)
  return node?.value === true
}

/** Reads `x-key`, and makes sure that it points at a field that can be a key. */
export function readKey(node: Node | undefined, payload: LoadedSchema, problems: Problems): string | undefined {
  if (!node) return undefined
  const pointer = node.text
  if (!pointer?.startsWith('/')) {
    const example = pointer?.replace(/^.*#\/?/, '').replaceAll('.', '/') || 'orderId'
    return problems.error(node, 'invalid-key', `x-key must be a JSON pointer into the payload, such as /${example}.`)
  }
  const root = { $defs: payload.definitions }
  let schemas = [payload.root]
  for (const name of splitPointer(pointer)) {
    const holders = possibleParts(root, schemas)
    const declared = holders.flatMap(declaredNames)
    if (declared.length === 0 || (!declared.includes(name) && holders.some(invitesOtherFields))) return pointer
    if (!declared.includes(name)) {
      const meant = closest(name, declared)
      const hint = meant === undefined ? '' : ` Did you mean "${meant}"?`
      return problems.error(
        node,
        'invalid-key',
        `x-key points at "${name}", which the payload does not declare.${hint}`,
      )
    }
    schemas = holders.flatMap((holder) => fieldSchemas(holder, name))
  }
  const parts = certainParts(root, schemas)
  if (!parts.some(({ type }) => type === 'object' || type === 'array')) return pointer
  return problems.error(node, 'invalid-key', `x-key points at an object or a list. A key must be a string or a number.`)
}

/**
 * Reports the fields of `node` that look like slips for one of `known`. One in `decisive` would change the generated
 * code or what goes on the wire, so it is refused; any other gets a warning.
 */
export function checkSpelling(
  node: Node,
  fields: { readonly decisive: readonly string[]; readonly others: readonly string[] },
  problems: Problems,
): void {
  if (!isObject(node.value)) return
  for (const key of Object.keys(node.value)) {
    if (fields.decisive.includes(key) || fields.others.includes(key) || key === '$ref') continue
    const meant = closest(key, [...fields.decisive, ...fields.others])
    if (meant === undefined || node.at(meant)) continue
    const message = `"${key}" is not a field here. Did you mean "${meant}"?`
    if (fields.decisive.includes(meant)) problems.doubt(node.at(key) as Node, 'misspelt-keyword', message)
    else if (!key.startsWith('x-')) problems.warn(node.at(key) as Node, 'misspelt-keyword', `${message} It is ignored.`)
  }
}
