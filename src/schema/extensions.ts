import { closest } from '../contract/closest.js'
import { conjuncts, type Definitions } from '../contract/definitions.js'
import { isObject, type JsonSchema, splitPointer } from '../contract/json.js'
import { type LoadedSchema, MODES, type Mode } from './model.js'
import type { Problems } from './problems.js'
import type { Node } from './source/node.js'

/** Reads `x-compatibility`. */
export function readMode(node: Node | undefined, problems: Problems): Mode | undefined {
  if (!node) return undefined
  const mode = MODES.find((name) => name === node.text?.toLowerCase())
  return mode ?? problems.error(node, 'invalid-extension', `x-compatibility must be one of ${MODES.join(', ')}.`)
}

/** Reads `x-key`, and makes sure that it points at a field that can be a key. */
export function readKey(node: Node | undefined, payload: LoadedSchema, problems: Problems): string | undefined {
  if (!node) return undefined
  const pointer = node.text
  if (!pointer?.startsWith('/')) {
    const example = pointer?.replace(/^.*#\/?/, '').replaceAll('.', '/') || 'orderId'
    return problems.error(node, 'invalid-key', `x-key must be a JSON pointer into the payload, such as /${example}.`)
  }
  let schemas = [payload.root]
  for (const name of splitPointer(pointer)) {
    const fields = schemas.flatMap((schema) => declaredFields(schema, payload.definitions))
    schemas = fields.filter(([field]) => field === name).map(([, schema]) => schema)
    if (fields.length === 0) return pointer
    if (schemas.length > 0) continue
    const meant = closest(
      name,
      fields.map(([field]) => field),
    )
    const hint = meant === undefined ? '' : ` Did you mean "${meant}"?`
    return problems.error(node, 'invalid-key', `x-key points at "${name}", which the payload does not declare.${hint}`)
  }
  const parts = schemas.flatMap((schema) => conjuncts(schema, payload.definitions))
  if (!parts.some(({ type }) => type === 'object' || type === 'array')) return pointer
  return problems.error(node, 'invalid-key', `x-key points at an object or a list. A key must be a string or a number.`)
}

/** Each field that some part or branch of a schema declares, once for each declaration. */
function declaredFields(
  schema: JsonSchema,
  definitions: Definitions,
  seen = new Set<unknown>(),
): [string, JsonSchema][] {
  return conjuncts(schema, definitions).flatMap((part) => {
    if (seen.has(part)) return []
    seen.add(part)
    const branches = [part.anyOf, part.oneOf, part.then, part.else].flat().filter(isObject)
    return [
      ...Object.entries((part.properties ?? {}) as Record<string, JsonSchema>),
      ...((part.required ?? []) as string[]).map((name): [string, JsonSchema] => [name, true]),
      ...branches.flatMap((branch) => declaredFields(branch, definitions, seen)),
    ]
  })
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
