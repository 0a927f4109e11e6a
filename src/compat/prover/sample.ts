import { EventsealError } from '../../contract/errors.js'
import { addTo } from '../../contract/groups.js'
import { isObject, type Json, type JsonSchema } from '../../contract/json.js'
import { canonicalRoot, RUN_TIME } from './breaks.js'
import { inhabitant } from './inhabitant.js'
import type { Term } from './logic/terms.js'
import { Dice, plausibleNumber, plausibleString } from './plausible.js'
import { Question } from './question.js'
import { outcomeOf } from './solve/solver.js'
import type { SchemaNode } from './translate/document.js'

/** Below this depth only what is required is filled in, which ends recursion. */
const OPTIONAL_DEPTH = 4

/**
 * A valid, plausible value of a canonical 2020-12 schema. The same seed gives the same value.
 *
 * @throws {EventsealError} SAMPLE_IMPOSSIBLE if no value can be found.
 */
export function sample(schema: JsonSchema, { seed = 1 }: { seed?: number | undefined } = {}): Json {
  try {
    const root = canonicalRoot(schema)
    const question = new Question(root, canonicalRoot(false), RUN_TIME)
    const value = new Sampler(question, new Dice(seed)).value([root], '', 0)
    const confirmed = value === undefined ? undefined : question.confirmed(value)
    if (confirmed !== undefined) return confirmed
  } catch (error) {
    // Too much work for a varied value, so the smallest will do.
    outcomeOf(error)
  }
  const smallest = inhabitant(schema)
  if (smallest.verdict === 'inhabited') return smallest.value
  const why = smallest.verdict === 'empty' ? 'the schema accepts no value' : smallest.reason
  throw new EventsealError(
    'SAMPLE_IMPOSSIBLE',
    `No sample can be made: ${why}. Change the schema, or write one by hand.`,
  )
}

/** Proposes a value from the outside in. Wherever the schema refuses the proposal, the solver mends it. */
class Sampler {
  readonly #question: Question
  readonly #dice: Dice

  constructor(question: Question, dice: Dice) {
    this.#question = question
    this.#dice = dice
  }

  value(nodes: readonly SchemaNode[], name: string, depth: number): Json | undefined {
    const { solver, translator } = this.#question
    const { terms } = translator
    const applying: SchemaNode[] = []
    let term = terms.and(nodes.map(translator.term))
    const isPossible = (extra: Term): boolean => solver.solve(terms.and([term, extra])).kind === 'found'
    const narrow = (extra: Term): boolean => {
      if (!isPossible(extra)) return false
      term = terms.and([term, extra])
      return true
    }
    const apply = (node: SchemaNode | string): void => {
      if (typeof node === 'string' || applying.includes(node)) return
      applying.push(node)
      for (const part of [...node.targets(), ...node.branches('allOf')]) apply(part)
      for (const keyword of depth > OPTIONAL_DEPTH ? [] : ['oneOf', 'anyOf']) {
        const branch = this.#dice.shuffled(node.branches(keyword)).find((option) => narrow(translator.term(option)))
        if (branch) apply(branch)
      }
    }
    nodes.forEach(apply)
    if (this.#dice.chance(0.85)) narrow(terms.not(terms.type('null')))
    if (applying.some((node) => node.child('items'))) narrow(terms.type('array'))
    if (applying.some((node) => node.keywords.properties)) narrow(terms.type('object'))
    const smallest = solver.solve(term)
    if (smallest.kind !== 'found') return undefined

    const listed = (keyword: string): Json[] =>
      this.#dice.shuffled(
        applying.flatMap(({ keywords }) => (Array.isArray(keywords[keyword]) ? keywords[keyword] : [])),
      )
    const fits = (value: Json): boolean => solver.holds(term, value)
    const written = [...listed('examples'), ...listed('enum'), ...listed('x-extensible-enum')].find(fits)
    if (written !== undefined) return written
    if (depth > OPTIONAL_DEPTH * 2) return smallest.value
    const proposal = this.#propose(smallest.value, applying, name, depth)
    if (fits(proposal)) return proposal
    if (isObject(proposal)) {
      for (const [field, value] of Object.entries(proposal)) {
        narrow(terms.and([terms.has(field), terms.field(field, terms.values([value]))]))
      }
    }
    const mended = solver.solve(term)
    return mended.kind === 'found' ? mended.value : smallest.value
  }

  /** A value of the same type as `smallest`. */
  #propose(smallest: Json, nodes: readonly SchemaNode[], name: string, depth: number): Json {
    const dice = this.#dice
    const keywords = Object.assign({}, ...nodes.map((node) => node.keywords))
    const wantsMore = (odds: number): boolean => depth < OPTIONAL_DEPTH && dice.chance(odds)
    if (typeof smallest === 'string') return plausibleString(dice, keywords, name)
    if (typeof smallest === 'number') return plausibleNumber(dice, keywords, smallest)
    if (typeof smallest === 'boolean') return dice.chance(0.5)
    if (smallest === null) return null
    if (Array.isArray(smallest)) {
      const wanted = Math.min(wantsMore(0.9) ? dice.integer(1, 3) : 0, keywords.maxItems ?? 3)
      return Array.from({ length: Math.max(smallest.length, wanted) }, (_, index) => {
        const items = nodes.flatMap((node) => node.branches('prefixItems')[index] ?? node.child('items') ?? [])
        return this.value(items, name, depth + 1)
      }).filter((item) => item !== undefined)
    }
    const declared = new Map<string, SchemaNode[]>()
    for (const [field, child] of nodes.flatMap((node) => [...node.children('properties')])) {
      addTo(declared, field, child)
    }
    const fields = [...new Set([...declared.keys(), ...Object.keys(smallest)])].flatMap((field) => {
      const children = declared.get(field)
      if (!children) return [[field, smallest[field]]]
      const value =
        Object.hasOwn(smallest, field) || wantsMore(0.6) ? this.value(children, field, depth + 1) : undefined
      return value === undefined ? [] : [[field, value]]
    })
    return Object.fromEntries(fields)
  }
}
