import { type Json, type JsonSchema, joinPointer } from '../../contract/json.js'
import { type Blame, blame, nodeAt } from './blame.js'
import { partsOf, type Term } from './logic/terms.js'
import { Question } from './question.js'
import { Relaxation, type Waiver } from './relaxation.js'
import type { Doubt } from './solve/outcome.js'
import { outcomeOf } from './solve/solver.js'
import { SchemaDocument, type SchemaNode } from './translate/document.js'
import type { Semantics } from './translate/translator.js'

export interface Break {
  /** Into the witness. For a missing or unwanted field, the field's own pointer. */
  readonly pointer: string
  /** The keyword of `b` that is broken, or `false` for a schema that accepts nothing. */
  readonly keyword: string
  /** Where that keyword is in `b`. */
  readonly schemaPointer: string
  /** The node of `a` that lets the value through, if `a` describes that place. */
  readonly sourcePointer: string | undefined
  /** A whole value that `a` accepts and `b` refuses, as the run-time validator confirms. */
  readonly witness: Json
}

export interface Undecided {
  readonly pointer: string
  /** The node of `b` that describes the place, or the root. */
  readonly schemaPointer: string
  readonly reason: string
}

/** Schemas are read as the run-time validator reads them. */
export const RUN_TIME: Semantics = { assertFormats: true, contains: 'standard', isRunTime: true }
const MAX_BREAKS = 2000
/** Shared definitions can have exponentially many uses. After this many show one break, the rest are not visited. */
const MAX_REPEATS = 6

export function canonicalRoot(schema: JsonSchema): SchemaNode {
  return new SchemaDocument(schema, '2020-12', 'The schema').root
}

/**
 * Every distinct way in which a value of `a` is refused by `b`, both canonical 2020-12. When both lists are empty, `a`
 * is proved to lie within `b`.
 *
 * @throws {EventsealError} SCHEMA_INVALID
 */
export function findBreaks(a: JsonSchema, b: JsonSchema): { breaks: Break[]; undecided: Undecided[] } {
  const breaks = new Map<string, Break>()
  let place = (_: Doubt): string => ''
  let doubts: readonly Doubt[]
  try {
    const [source, target] = [canonicalRoot(a), canonicalRoot(b)]
    const question = new Question(source, target, RUN_TIME)
    place = ({ path }) => nodeAt(question, target, path)?.pointer ?? ''
    doubts = collect(question, source, target, breaks)
  } catch (error) {
    doubts = outcomeOf(error).doubts
  }
  const undecided = new Map<string, Undecided>()
  for (const doubt of doubts) {
    const pointer = joinPointer(doubt.path)
    let schemaPointer = ''
    try {
      schemaPointer = place(doubt)
    } catch (error) {
      // The budget that ran out on the question may also run out on finding its place.
      outcomeOf(error)
    }
    if (!undecided.has(pointer)) undecided.set(pointer, { pointer, schemaPointer, reason: doubt.reason })
  }
  return { breaks: [...breaks.values()], undecided: [...undecided.values()] }
}

/** Finds a break, leaves the broken rule out of `b`, and asks again, until nothing more is refused. */
function collect(question: Question, a: SchemaNode, b: SchemaNode, breaks: Map<string, Break>): readonly Doubt[] {
  const { translator, solver } = question
  const { terms } = translator
  const waivers: Waiver[] = []
  const repeats = new Map<string, number>()
  const relaxed = (relaxation: Relaxation): Term => relaxation.term(b, relaxation.rootSite(b))

  while (waivers.length < MAX_BREAKS) {
    terms.budget.renew()
    const relaxation = new Relaxation(translator, waivers)
    const remaining = terms.without(translator.term(a), relaxed(relaxation))
    const outcome = question.witness(waivers.length === 0 ? question.difference : remaining)
    terms.budget.renew()
    if (outcome.kind !== 'found') return outcome.kind === 'empty' ? [] : outcome.doubts

    let witness = outcome.value
    let blamed = blame(question, relaxation, b, witness)
    const waiver = waiverFor(question, a, blamed, witness)
    const otherRules = relaxed(new Relaxation(translator, [waiver]))
    if (!solver.holds(otherRules, witness)) {
      const alone = question.witness(terms.and([remaining, otherRules]))
      terms.budget.renew()
      const again = alone.kind === 'found' ? blame(question, relaxation, b, alone.value) : undefined
      if (alone.kind === 'found' && again?.rule === blamed.rule) [witness, blamed] = [alone.value, again]
    }

    const { node, rule, path, field } = blamed
    const schemaPointer = rule.keyword === 'false' ? node.pointer : node.pointerTo(rule.keyword)
    const sourcePointer = nodeAt(question, a, path, witness)?.pointer
    const key = JSON.stringify([schemaPointer, field, sourcePointer])
    repeats.set(key, (repeats.get(key) ?? 0) + 1)
    waivers.push({ ...waiver, everywhere: (repeats.get(key) as number) > MAX_REPEATS })
    const pointer = joinPointer(path)
    if (!breaks.has(key)) breaks.set(key, { pointer, keyword: rule.keyword, schemaPointer, sourcePointer, witness })
  }
  return [{ path: [], reason: `the search stopped after ${MAX_BREAKS} breaks` }]
}

/** An unwanted field is a break of its own if `a` declares it. All those that it does not declare are one break. */
function waiverFor(
  question: Question,
  a: SchemaNode,
  { route, index, rule, path, field }: Blame,
  witness: Json,
): Waiver {
  const { terms } = question.translator
  if (!rule.names || field === undefined) return { route, rule: index, names: undefined }
  const holder = nodeAt(question, a, path.slice(0, -1), witness)
  const declared = holder ? [...declaredIn(question.translator.term(holder), new Set(), new Set())] : []
  const names = declared.includes(field) ? terms.values([field]) : terms.not(terms.values(declared))
  return { route, rule: index, names }
}

function declaredIn(term: Term, names: Set<string>, seen: Set<Term>): Set<string> {
  if (seen.has(term)) return names
  seen.add(term)
  if ('name' in term) names.add(term.name)
  else if ('parts' in term) for (const part of term.parts) declaredIn(part, names, seen)
  else if (term.kind === 'not') declaredIn(term.inner, names, seen)
  else if (term.kind === 'ref') declaredIn(term.target, names, seen)
  else if (term.kind === 'fields') {
    // A closed object lists its names, also those that it says nothing else about.
    const listed = term.names.kind === 'not' ? [term.names.inner] : partsOf(term.names).map((part) => part.opposite)
    for (const list of listed) if (list?.kind === 'values') for (const name of list.values) names.add(`${name}`)
  }
  return names
}
