import type { Json } from '../../../contract/json.js'
import { GaveUp } from '../logic/budget.js'
import { holds } from '../logic/holds.js'
import { Projection } from '../logic/project.js'
import { type Term, type Terms, TYPES } from '../logic/terms.js'
import { EMPTY, firstOf, type Outcome } from './outcome.js'
import { Search } from './search.js'

const SETTLED = Number.POSITIVE_INFINITY
const MAX_DEPTH = 250

interface Entry {
  outcome: Outcome
  /** The depth of the outermost unfinished question whose emptiness the outcome assumes, or SETTLED. */
  assumes: number
}

/** The one emptiness check: finds a value of a term, or proves that there is none. */
export class Solver {
  readonly terms: Terms
  readonly #projections
  readonly #entries = new Map<Term, Entry>()
  readonly #provisional: Term[] = []
  #depth = 0
  #assumes = SETTLED

  constructor(terms: Terms) {
    this.terms = terms
    this.#projections = TYPES.map((type) => ({ type, projection: new Projection(terms, type) }))
  }

  /** Answers one question with a fresh budget. */
  ask(term: Term): Outcome {
    this.terms.budget.renew()
    try {
      return this.solve(term)
    } catch (error) {
      for (const [asked, entry] of this.#entries) if (entry.assumes !== SETTLED) this.#entries.delete(asked)
      this.#provisional.length = 0
      this.#depth = 0
      this.#assumes = SETTLED
      return outcomeOf(error)
    }
  }

  holds(term: Term, value: Json): boolean {
    return holds(term, value, this.terms.budget)
  }

  /** Solves for the field or item `step` of the value in hand. */
  solveAt(step: string | number, term: Term): Outcome {
    try {
      const outcome = this.solve(term)
      if (outcome.kind !== 'unknown') return outcome
      return { ...outcome, doubts: outcome.doubts.map((doubt) => ({ ...doubt, path: [`${step}`, ...doubt.path] })) }
    } catch (error) {
      if (error instanceof GaveUp) error.path.unshift(`${step}`)
      throw error
    }
  }

  /**
   * A question that comes up again inside itself is taken to be empty: JSON values are finite, so the smallest value
   * of a set contains no other value of that set. What was concluded from this is kept only if it proves right.
   */
  solve(term: Term): Outcome {
    if (term.may === 0) return EMPTY
    const known = this.#entries.get(term)
    if (known) {
      this.#assumes = Math.min(this.#assumes, known.assumes)
      return known.outcome
    }
    const [depth, outer, mark] = [this.#depth++, this.#assumes, this.#provisional.length]
    if (depth > MAX_DEPTH) throw new GaveUp(`an example would be nested more than ${MAX_DEPTH} deep`)
    const entry: Entry = { outcome: EMPTY, assumes: depth }
    this.#entries.set(term, entry)
    this.#assumes = SETTLED
    entry.outcome = firstOf(this.#projections, ({ type, projection }) => {
      const goal = projection.of(term)
      return goal === this.terms.none ? EMPTY : new Search(this, type).run(goal)
    })
    this.#depth--

    const isEmpty = entry.outcome.kind === 'empty'
    entry.assumes = isEmpty && this.#assumes < depth ? this.#assumes : SETTLED
    for (const inner of this.#provisional.slice(mark)) {
      if (isEmpty) (this.#entries.get(inner) as Entry).assumes = entry.assumes
      else this.#entries.delete(inner)
    }
    if (entry.assumes === SETTLED) this.#provisional.length = mark
    else this.#provisional.push(term)
    this.#assumes = Math.min(outer, entry.assumes)
    return entry.outcome
  }
}

/** The `unknown` that an exhausted budget or call stack stands for. Any other error is thrown on. */
export function outcomeOf(error: unknown): Outcome & { kind: 'unknown' } {
  if (error instanceof GaveUp) return { kind: 'unknown', doubts: [{ path: error.path, reason: error.message }] }
  if (!(error instanceof RangeError)) throw error
  return { kind: 'unknown', doubts: [{ path: [], reason: 'the schemas are too large or too deeply nested' }] }
}
