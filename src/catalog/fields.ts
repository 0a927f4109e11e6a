import { nameOfReference } from '../contract/definitions.js'
import { isObject, type JsonSchema, type SchemaObject } from '../contract/json.js'
import {
  certainParts,
  declaredNames,
  entriesOf,
  propertySchema,
  requiredNames,
  schemasIn,
} from '../contract/schema-parts.js'
import { html, type Markup, prose } from './html.js'

/** Past this many rows, a shared schema that has been shown is only named. */
const MAX_REPEATED_ROWS = 150
const MAX_DEPTH = 12

const CONSTRAINTS =
  `format pattern minimum exclusiveMinimum maximum exclusiveMaximum multipleOf minLength maxLength minItems
  maxItems uniqueItems minProperties maxProperties default`.split(/\s+/)

/** A table of every field that a schema declares, nested ones indented below their object. */
export function fieldTable(root: JsonSchema): Markup {
  const rows: Markup[] = []
  const shown = new Set<SchemaObject>()

  const row = (
    label: Markup,
    nodes: readonly unknown[],
    above: readonly SchemaObject[],
    depth: number,
    isRequired = false,
  ): void => {
    const parts = partsOf(root, nodes)
    const description = parts.find((part) => typeof part.description === 'string')?.description as string | undefined
    const isDeprecated = parts.some((part) => part.deprecated === true)
    rows.push(html`<tr class="depth-${Math.min(depth, 6)}">
<th scope="row">${label}${isRequired && html` <span class="required">required</span>`}${isDeprecated && html` <span class="badge warn">deprecated</span>`}</th>
<td class="type">${typeOf(root, nodes)}</td>
<td>${prose(description)}${constraintsOf(parts)}</td></tr>`)
    below(parts, above, depth + 1)
  }

  const below = (parts: readonly SchemaObject[], above: readonly SchemaObject[], depth: number): void => {
    const isRepeat = (part: SchemaObject): boolean =>
      above.includes(part) || (rows.length > MAX_REPEATED_ROWS && shown.has(part))
    if (depth > MAX_DEPTH) return
    const fresh = parts.filter((part) => !isRepeat(part))
    const within = [...above, ...fresh]
    for (const part of fresh) shown.add(part)
    const required = new Set(parts.flatMap(requiredNames))
    for (const name of new Set(fresh.flatMap(declaredNames))) {
      row(
        html`<code>${name}</code>`,
        parts.map((part) => propertySchema(part, name)),
        within,
        depth,
        required.has(name),
      )
    }
    for (const part of fresh) {
      const extra = (label: string, node: unknown): void => {
        if (isObject(node)) row(html`<em>${label}</em>`, [node], within, depth)
      }
      for (const [pattern, node] of entriesOf(part.patternProperties)) extra(`names matching ${pattern}`, node)
      extra('any other name', part.additionalProperties)
      for (const [index, node] of schemasIn(part.prefixItems).entries()) extra(`item ${index}`, node)
      if (isObject(part.items)) below(partsOf(root, [part.items]), within, depth)
      const branches = alternativesOf(part)
      for (const [index, node] of branches.length > 1 ? branches.entries() : []) extra(`alternative ${index + 1}`, node)
      if (part.if !== undefined) for (const word of ['if', 'then', 'else']) extra(word, part[word])
      for (const [name, node] of entriesOf(part.dependentSchemas)) extra(`with ${name}`, node)
    }
  }

  below(partsOf(root, [root]), [], 0)
  if (rows.length === 0) row(html`<em>the whole value</em>`, [root], [], MAX_DEPTH)
  return html`<table class="fields"><thead><tr><th>Field</th><th>Type</th><th>Description</th></tr></thead><tbody>${rows}</tbody></table>`
}

/** The branches of a union, without a `null` that only makes it nullable. */
function alternativesOf(part: SchemaObject): JsonSchema[] {
  return [part.oneOf, part.anyOf].flatMap(schemasIn).filter((branch) => !isObject(branch) || branch.type !== 'null')
}

function partsOf(root: JsonSchema, nodes: readonly unknown[]): SchemaObject[] {
  const parts = certainParts(root, nodes)
  return certainParts(root, [
    ...parts,
    ...parts.map(alternativesOf).flatMap((branches) => (branches.length === 1 ? branches : [])),
  ])
}

function typeOf(root: JsonSchema, nodes: readonly unknown[], depth = 0): string {
  if (nodes.includes(false)) return 'never'
  const parts = certainParts(root, nodes)
  const reference = parts.find((part) => typeof part.$ref === 'string')?.$ref
  const name = typeof reference === 'string' ? nameOfReference(reference) : undefined
  const types = [parts.find((part) => part.type)?.type ?? []].flat() as string[]
  const branches = parts.flatMap((part) => [part.oneOf, part.anyOf].flatMap(schemasIn))
  if (depth > 3) return name ?? '…'
  const described = types.map((type) => {
    if (type === 'object') return name ?? type
    if (type !== 'array') return type
    const item = typeOf(
      root,
      parts.map((part) => part.items),
      depth + 1,
    )
    return item.includes(' ') ? `(${item})[]` : `${item}[]`
  })
  const alternatives = described.length > 0 ? described : branches.map((branch) => typeOf(root, [branch], depth + 1))
  const fixed = parts.flatMap((part) => ('const' in part ? [part.const] : ((part.enum ?? []) as unknown[])))
  const known = alternatives.length > 0 ? alternatives : fixed.map((value) => (value === null ? 'null' : typeof value))
  return [...new Set(known)].join(' | ') || name || (parts.some((part) => part.properties) ? 'object' : 'any')
}

function constraintsOf(parts: readonly SchemaObject[]): Markup | false {
  const text = (value: unknown): string => (typeof value === 'string' && value !== '' ? value : JSON.stringify(value))
  const values = (label: string, list: unknown): Markup[] =>
    Array.isArray(list) ? [html`<li>${label} ${list.map((value) => html`<code>${text(value)}</code> `)}</li>`] : []
  const items = parts.flatMap((part) => [
    ...values('always', 'const' in part && [part.const]),
    ...values('one of', part.enum),
    ...values('so far one of', part['x-extensible-enum']),
    ...CONSTRAINTS.flatMap((keyword) => values(keyword, keyword in part && [part[keyword]])),
  ])
  return items.length > 0 && html`<ul class="constraints">${items}</ul>`
}
