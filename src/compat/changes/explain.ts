import { joinPointer, type SchemaObject, splitPointer, valueAt } from '../../contract/json.js'
import { declaredNames, invitesOtherFields, patternSchemas, propertySchema } from '../../contract/schema-parts.js'
import { SUBSCHEMA_KEYWORDS } from '../../contract/subschemas.js'
import { valueKey } from '../../contract/values.js'
import type { Place } from '../../schema/model.js'
import { listed, quoted } from '../findings.js'
import { withoutAnnotations } from '../fingerprint.js'
import type { Break } from '../prover/index.js'
import type { Change, Direction } from './change.js'
import type { Locator } from './locate.js'

export interface Comparison {
  readonly old: Locator
  readonly now: Locator
  /** What to call the value as a whole: "the payload". */
  readonly whole: string
  /** Takes a pointer into the new schema. */
  placeOf(pointer: string): Place
}

type Parts = readonly SchemaObject[]

/** Keywords that say one thing between them, and the rule for a change to it. */
const FAMILIES: readonly (readonly [rule: string, ...keywords: string[]])[] = [
  ['type-changed', 'type'],
  ['enum-changed', 'enum', 'const'],
  ['format-changed', 'format'],
  ['pattern-changed', 'pattern'],
  ['union-changed', 'oneOf', 'anyOf'],
  ['bound-changed', 'minimum', 'exclusiveMinimum'],
  ['bound-changed', 'maximum', 'exclusiveMaximum'],
  ...'multipleOf minLength maxLength minItems maxItems uniqueItems minProperties maxProperties minContains maxContains'
    .split(' ')
    .map((keyword) => ['bound-changed', keyword] as const),
]

const CLOSED_FIX =
  'Old consumers refuse any field that they do not know. Delete `additionalProperties: false` and publish; retire the closed version (`eventseal retire`) once consumers have upgraded; then add the field.'
const OPEN_FIX =
  'Old producers could write anything under this name. Delete `additionalProperties: true` (or, in an object that declares nothing, add the field with no constraint) and publish; retire the open version (`eventseal retire`) once producers have upgraded and its events are no longer replayed; then add the field.'

/** Names the edit behind a break, by looking at what both schemas say about the place where the witness fails. */
export function explainBreak(comparison: Comparison, direction: Direction, found: Break): Change {
  return { ...editBehind(comparison, direction, found), breaks: { [direction]: { witness: found.witness } } }
}

function editBehind(comparison: Comparison, direction: Direction, { pointer, keyword, witness }: Break): Change {
  const path = splitPointer(pointer)
  const [before, after] = [comparison.old.along(witness, path), comparison.now.along(witness, path)]
  const field = (depth: number, rule: string, what: string, fix: string): Change => {
    const [here, at] = [
      joinPointer(path.slice(0, depth + 1)),
      declarationOf(comparison.now, after[depth] ?? [], path[depth] ?? ''),
    ]
    const identity = `${rule} ${at} ${path[depth]}`
    return {
      rule,
      pointer: here,
      identity,
      what: `${here} ${what}.`,
      breaks: {},
      fix,
      place: () => comparison.placeOf(at),
    }
  }

  for (const [depth, name] of path.entries()) {
    if (Array.isArray(valueAt(witness, path.slice(0, depth)))) continue
    const [old = [], now = []] = [before[depth], after[depth]]
    const [was, is] = [declares(old, name), declares(now, name)]
    const isLast = depth === path.length - 1
    if (was && !is && now.length > 0) return removedField(comparison, path.slice(0, depth), name, now)
    const isMissing = isLast && valueAt(witness, path) === undefined
    const when = keyword === 'dependentRequired' ? ' when another field is present' : ''
    if (isMissing) {
      return direction === 'forward'
        ? field(depth, 'field-optional', `is no longer required${when}`, 'Keep it required: old consumers rely on it.')
        : field(
            depth,
            'field-required',
            `${was ? 'is now required' : 'was added as a required field'}${when}`,
            'Make it optional: old events lack it, and a default does not fill it in.',
          )
    }
    if (isLast && keyword === 'false') {
      const what = direction === 'forward' ? 'was forbidden, and is now allowed' : 'is now forbidden'
      return field(depth, 'schema-changed', what, 'Undo the change.')
    }
    const isClosed = isLast && /^(additional|unevaluated)Properties$/.test(keyword)
    if (isClosed && direction === 'forward' && is && !was) {
      return field(depth, 'closed-object', 'was added to a closed object', CLOSED_FIX)
    }
    if (isClosed) return changeAt(comparison, keyword, path.slice(0, depth), old, now)
    if (is && !was && isOpen(old, name)) {
      return field(
        depth,
        'open-object',
        'was added to an open object, where other values were allowed under that name',
        OPEN_FIX,
      )
    }
  }
  // Where one side says nothing, as below an object that became a map, the change is at the last place that both know.
  const depth = after.findLastIndex((parts) => parts.length > 0)
  const change = changeAt(comparison, keyword, path, before.at(-1) ?? [], after.at(-1) ?? [])
  const holder = after[depth]?.at(-1)
  return depth === path.length || !holder
    ? change
    : { ...change, place: () => comparison.placeOf(comparison.now.pointerOf(holder)) }
}

function declares(parts: Parts, name: string): boolean {
  return parts.some((part) => declaredNames(part).includes(name))
}

function isOpen(parts: Parts, name: string): boolean {
  const invites = (part: SchemaObject): boolean => invitesOtherFields(part) || patternSchemas(part, name).length > 0
  return parts.some(invites) || parts.every((part) => declaredNames(part).length === 0)
}

/** Where `name` is declared among `parts`, or else where it would be. */
export function declarationOf(schema: Locator, parts: Parts, name: string): string {
  const holder = parts.find((part) => propertySchema(part, name) !== undefined)
  if (holder) return schema.pointerOf(holder) + joinPointer(['properties', name])
  const part =
    parts.find((part) => declaredNames(part).includes(name)) ??
    parts.findLast((part) => part.properties) ??
    parts.at(-1)
  return part ? `${schema.pointerOf(part)}/${declaredNames(part).includes(name) ? 'required' : 'properties'}` : ''
}

export function removedField(comparison: Comparison, parent: readonly string[], name: string, now: Parts): Change {
  const [pointer, at] = [joinPointer([...parent, name]), declarationOf(comparison.now, now, name)]
  return {
    rule: 'field-removed',
    pointer,
    identity: `field-removed ${at} ${name}`,
    what: `${pointer} was removed.`,
    breaks: {},
    fails: 'additive',
    victims: 'old consumers that read it, and the name could later come back with another meaning',
    fix: 'Restore it, and mark it `deprecated: true` if it should fall out of use.',
    place: () => comparison.placeOf(at),
  }
}

/** A change of `keyword`, or of one of its family, between the parts that describe one place. */
export function changeAt(
  comparison: Comparison,
  keyword: string,
  path: readonly string[],
  old: Parts,
  now: Parts,
): Change {
  const settings = (parts: Parts, keywords: readonly string[]): [string, unknown][] => {
    const entries = parts.flatMap((part) => Object.entries(withoutAnnotations(pick(part, keywords))))
    return [...new Map(entries.map((entry) => [valueKey(entry), entry])).values()]
  }
  const familyOf = (name: string): (typeof FAMILIES)[number] =>
    FAMILIES.find((family) => family.includes(name, 1)) ?? ['schema-changed', name]
  const hasChanged = ([, ...keywords]: (typeof FAMILIES)[number]): boolean =>
    valueKey(settings(old, keywords)) !== valueKey(settings(now, keywords))
  // The keyword that refuses the witness need not be the one that was edited: a new branch of a union, say, fails the old one's type.
  const suspects = [familyOf(keyword), ...FAMILIES]
  const [rule, ...keywords] = suspects.find(hasChanged) ?? familyOf(keyword)
  const [before, after] = [settings(old, keywords), settings(now, keywords)]
  const holder = now.find((part) => keywords.some((name) => name in part))
  const node = holder ?? now.at(-1)
  const at =
    (node ? comparison.now.pointerOf(node) : '') + (holder ? `/${keywords.find((name) => name in holder)}` : '')
  const pointer = joinPointer(path)
  return {
    rule,
    pointer,
    identity: `${rule} ${keywords[0]} ${at || pointer}`,
    what: `${pointer || comparison.whole} ${describe(rule, keywords[0] ?? keyword, before, after)}.`,
    outcome: after,
    breaks: {},
    ...(rule === 'enum-changed' && { fix: ENUM_FIX }),
    place: () => comparison.placeOf(at),
  }
}

const ENUM_FIX =
  'Keep the values as they were. To let the set grow, change `enum` to `x-extensible-enum` and publish; retire the closed version once consumers have upgraded; then add values.'

function pick(part: SchemaObject, keywords: readonly string[]): SchemaObject {
  return Object.fromEntries(keywords.filter((keyword) => keyword in part).map((keyword) => [keyword, part[keyword]]))
}

function describe(rule: string, keyword: string, before: [string, unknown][], after: [string, unknown][]): string {
  if (rule === 'enum-changed' && before.length > 0 && after.length > 0) {
    const values = (settings: typeof before): string[] =>
      settings.flatMap(([name, value]) => (name === 'enum' ? (value as unknown[]) : [value]).map(quoted))
    const [was, is] = [new Set(values(before)), new Set(values(after))]
    const [gained, lost] = [[...is].filter((value) => !was.has(value)), [...was].filter((value) => !is.has(value))]
    const clauses = [
      gained.length > 0 && `may now be ${listed(gained)}`,
      lost.length > 0 && `may no longer be ${listed(lost)}`,
    ]
    if (clauses.some(Boolean)) return clauses.filter(Boolean).join(', and ')
  }
  if (rule === 'union-changed') return 'changed the alternatives of its union'
  const isSchema = (entry: [string, unknown]): boolean =>
    SUBSCHEMA_KEYWORDS.has(entry[0]) && typeof entry[1] === 'object'
  if (valueKey(before) === valueKey(after) || [...before, ...after].some(isSchema)) {
    return `changed in what it accepts, which shows at ${keyword === 'false' ? 'a schema that accepts nothing' : `"${keyword}"`}`
  }
  if (rule === 'type-changed') {
    const types = (settings: typeof before): string =>
      [...new Set(settings.flatMap(([, type]) => type))].join(' or ') || 'any'
    return `changed its type from ${types(before)} to ${types(after)}`
  }
  const text = (settings: typeof before): string => listed(settings.map(([name, value]) => `${name}: ${quoted(value)}`))
  if (before.length === 0) return `gained ${text(after)}`
  return after.length === 0 ? `lost ${text(before)}` : `changed from ${text(before)} to ${text(after)}`
}
