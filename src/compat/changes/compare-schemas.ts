import { type JsonSchema, joinPointer } from '../../contract/json.js'
import { producerSchema } from '../../contract/producer-schema.js'
import { declaredNames } from '../../contract/schema-parts.js'
import { valueKey } from '../../contract/values.js'
import type { Place } from '../../schema/model.js'
import { listed, quoted } from '../findings.js'
import { findBreaks } from '../prover/index.js'
import type { Change, Direction } from './change.js'
import { type Comparison, changeAt, declarationOf, explainBreak, removedField } from './explain.js'
import { Locator } from './locate.js'
import { type SharedPlace, sharedPlaces } from './places.js'

const views = new WeakMap<object, { writes: JsonSchema; locator: Locator }>()

/** Today's schema is set against many revisions, so what is derived from it is kept. */
function viewOf(schema: JsonSchema): { writes: JsonSchema; locator: Locator } {
  const view = views.get(Object(schema)) ?? { writes: producerSchema(schema), locator: new Locator(schema) }
  views.set(Object(schema), view)
  return view
}

/**
 * Every change from `old` to `now`. The prover decides what breaks: in each direction, whether all that one side's
 * producers may write is accepted by the other's consumers. The rest only names and places what it finds.
 */
export function compareSchemas(
  old: JsonSchema,
  now: JsonSchema,
  whole: string,
  placeOf: (pointer: string) => Place,
): Change[] {
  const [before, after] = [viewOf(old), viewOf(now)]
  const comparison: Comparison = { old: before.locator, now: after.locator, whole, placeOf }
  const proved = (direction: Direction, writes: JsonSchema, reads: JsonSchema): Change[] => {
    const { breaks, undecided } = findBreaks(writes, reads)
    return [
      ...breaks.map((found) => explainBreak(comparison, direction, found)),
      ...undecided.map(({ pointer, schemaPointer, reason }): Change => {
        return {
          rule: 'undecided',
          pointer,
          identity: `undecided ${pointer}`,
          what: `cannot prove that the change to ${pointer || whole} is safe: ${reason.replace(/\.?$/, '.')}`,
          outcome: reason,
          breaks: { [direction]: {} },
          fix: 'Undo the change, or write it with simpler keywords.',
          place: () => (direction === 'backward' ? placeOf(schemaPointer) : placeOfPointer(comparison, pointer)),
        }
      }),
    ]
  }
  const breaks = [...proved('forward', after.writes, old), ...proved('backward', before.writes, now)]
  const fromOld = sharedPlaces(comparison.old, comparison.now)
  const fromNew = sharedPlaces(comparison.now, comparison.old)
  const formats = [
    ...fromOld.flatMap((place) => lostFormat(comparison, 'forward', place)),
    ...fromNew.flatMap((place) => lostFormat(comparison, 'backward', place)),
  ]
  const changes = merged([
    ...breaks,
    ...fromOld.flatMap((place) =>
      missingNames(place).map((name) => removedField(comparison, place.path, name, place.other)),
    ),
    ...formats.filter((change) => !breaks.some((found) => explainsFormat(found, change))),
  ])
  const growth = fromNew.flatMap((place) => growthAt(comparison, place))
  return [
    ...withoutConsequences(changes),
    ...merged(growth).filter(({ pointer }) => !changes.some((change) => change.pointer === pointer)),
  ]
}

function placeOfPointer({ now, placeOf }: Comparison, pointer: string): Place {
  const part = now
    .along(undefined, pointer.split('/').slice(1))
    .findLast((parts) => parts.length > 0)
    ?.at(-1)
  return placeOf(part ? now.pointerOf(part) : '')
}

function missingNames({ own, other }: SharedPlace): string[] {
  const kept = new Set(other.flatMap(declaredNames))
  return [...new Set(own.flatMap(declaredNames))].filter((name) => !kept.has(name))
}

/**
 * A format that no validator checks, such as the author's own, still tells consumers what a value means. `place` is seen
 * from the side whose consumers count on it.
 */
function lostFormat(comparison: Comparison, direction: Direction, { path, own, other }: SharedPlace): Change[] {
  if (own.every(({ format }) => format === undefined || other.some((part) => part.format === format))) return []
  const [old, now] = direction === 'forward' ? [own, other] : [other, own]
  return [{ ...changeAt(comparison, 'format', path, old, now), breaks: { [direction]: {} } }]
}

/** Where the prover has judged a change of format or type, its verdict on each direction stands. */
function explainsFormat(found: Change, change: Change): boolean {
  const isRelated = ['format-changed', 'type-changed', 'union-changed', 'undecided'].includes(found.rule)
  return found.identity === change.identity || (isRelated && found.pointer === change.pointer)
}

/** `place` is seen from the new schema. */
function growthAt(comparison: Comparison, place: SharedPlace): Change[] {
  const harmless = (rule: string, path: readonly string[], what: string, at: string): Change => {
    return {
      rule,
      pointer: joinPointer(path),
      identity: `${rule} ${at}`,
      what,
      breaks: {},
      place: () => comparison.placeOf(at),
    }
  }
  const changes = missingNames(place).map((name) => {
    const path = [...place.path, name]
    return harmless(
      'field-added',
      path,
      `${joinPointer(path)} was added.`,
      declarationOf(comparison.now, place.own, name),
    )
  })
  const lister = place.own.find((part) => Array.isArray(part['x-extensible-enum']) && part !== comparison.now.root)
  const known = new Set(place.other.flatMap((part) => part['x-extensible-enum'] ?? part.enum ?? []).map(valueKey))
  const values = ((lister?.['x-extensible-enum'] ?? []) as unknown[]).filter((value) => !known.has(valueKey(value)))
  if (lister && known.size > 0 && values.length > 0) {
    const what = `${joinPointer(place.path)} may now also be ${listed(values.map(quoted))}.`
    changes.push(harmless('enum-extended', place.path, what, `${comparison.now.pointerOf(lister)}/x-extensible-enum`))
  }
  return changes
}

/** One edit shows in both directions, and at each use of a shared schema. */
function merged(changes: readonly Change[]): Change[] {
  const distinct = new Map<string, Change>()
  for (const change of changes) {
    const first = distinct.get(change.identity) ?? change
    distinct.set(change.identity, { ...change, ...first, breaks: { ...change.breaks, ...first.breaks } })
  }
  return [...distinct.values()]
}

/** What follows from another change at the same place: a value of a new type is also outside the old enum. */
const CAUSES: Readonly<Record<string, string>> = {
  'enum-changed': 'type-changed',
  'union-changed': 'type-changed',
  'open-object': 'field-required',
}

function withoutConsequences(changes: readonly Change[]): Change[] {
  const explains = (cause: Change, change: Change): boolean =>
    cause.rule === CAUSES[change.rule] &&
    cause.pointer === change.pointer &&
    Object.keys(change.breaks).every((direction) => direction in cause.breaks)
  return changes.filter((change) => !changes.some((cause) => explains(cause, change)))
}
