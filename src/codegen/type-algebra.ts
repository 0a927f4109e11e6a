import { isObject } from '../contract/json.js'
import { propertyKey, quote } from './syntax.js'

/** A TypeScript type as text. `form` tells where it needs brackets, and whether it can be an interface. */
export interface Type {
  readonly text: string
  readonly form: 'atom' | 'object' | 'intersection' | 'union'
  readonly members?: readonly Type[]
}

export function atom(text: string): Type {
  return { text, form: 'atom' }
}

export const ANYTHING = atom('unknown')
export const NOTHING = atom('never')

const LINE_WIDTH = 100

export function union(types: readonly Type[], indent: string, mayWrap = true): Type {
  if (types.includes(ANYTHING)) return ANYTHING
  const members = distinct(
    types.flatMap((type) => (type.form === 'union' && type.members) || [type]),
    NOTHING,
  )
  if (members.length < 2) return members[0] ?? NOTHING
  const line = members.map((member) => member.text).join(' | ')
  const wraps = mayWrap && line.length > LINE_WIDTH && !line.includes('\n')
  return {
    text: wraps ? members.map((member) => `\n${indent}  | ${member.text}`).join('') : line,
    form: 'union',
    members,
  }
}

export function intersection(types: readonly Type[]): Type {
  if (types.includes(NOTHING)) return NOTHING
  const members = distinct(types, ANYTHING)
  if (members.length < 2) return members[0] ?? ANYTHING
  const text = members.map((member) => (member.form === 'union' ? `(${member.text})` : member.text)).join(' & ')
  return { text, form: 'intersection' }
}

export function arrayOf(item: Type): Type {
  return atom(item.form === 'union' || item.form === 'intersection' ? `(${item.text})[]` : `${item.text}[]`)
}

/** The type that holds one JSON value only. */
export function literalType(value: unknown): Type {
  if (Array.isArray(value)) return atom(`[${value.map((item) => literalType(item).text).join(', ')}]`)
  if (!isObject(value)) return atom(typeof value === 'string' ? quote(value) : String(value))
  const fields = Object.entries(value).map(([name, field]) => `${propertyKey(name)}: ${literalType(field).text}`)
  return atom(`{ ${fields.join('; ') || '[key: string]: never'} }`)
}

function distinct(types: readonly Type[], neutral: Type): Type[] {
  const kept = types.filter((type) => type !== neutral)
  return kept.length < 2 ? kept : [...new Map(kept.map((type) => [type.text, type])).values()]
}
