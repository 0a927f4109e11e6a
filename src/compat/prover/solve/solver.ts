import type { Json } from '../../../contract/json.js'
import { GaveUp } from '../logic/budget.js'
import { holds } from '../logic/holds.js'
import { Projection } from '../logic/project.js'
import { type Term, type Terms, TYPES } from '../logic/terms.js'
import { EMPTY, firstOf, type Outcome } from './outcome.js'
import { Search } from './search.js'

/** A question that lies deeper than this waits its turn, which spares the call stack. */
const MAX_INLINE_DEPTH = 50

/** One question, and the best answer so far. */
interface Entry {
  readonly term: Term
  outcome: Outcome
  /** Until the answer is final: the questions whose own answers rest on it. */
  readers: Set<Entry> | undefined
  restsOnOthers: boolean
  /** What first asked it, and for which field or item. */
  readonly asker: Entry | undefined
  readonly step: string | undefined
}

/**
 * The one emptiness check: finds a value of a term, or proves that there is none.
 *
 * A question about a recursive term is taken to be empty until its turn comes. If it then has a value, all that rested
 * on it is asked again. What is still empty when nothing is left to ask is proved so: JSON values are finite, so the
 * smallest value of any of those sets would hold a smaller one. Taking turns also finds a shallow value first.
 */
export class Solver {
  readonly terms: Terms
  readonly #projections
  readonly #entries = new Map<Term, Entry>()
  readonly #open = new Set<Entry>()
  readonly #waiting: Entry[] = []
  readonly #outdated = new Set<Entry>()
  #current: Entry | undefined
  #depth = 0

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
      return outcomeOf(error)
    }
  }

  holds(term: Term, value: Json): boolean {
    return holds(term, value, this.terms.budget)
  }

  /** Solves for the field or item `step` of the value in hand. */
  solveAt(step: string | number, term: Term): Outcome {
    const outcome = this.solve(term, `${step}`)
    if (outcome.kind !== 'unknown') return outcome
    return { ...outcome, doubts: outcome.doubts.map((doubt) => ({ ...doubt, path: [`${step}`, ...doubt.path] })) }
  }

  solve(term: Term, step?: string): Outcome {
    if (term.may === 0) return EMPTY
    const asker = this.#current
    let entry = this.#entries.get(term)
    if (!entry) {
      entry = { term, outcome: EMPTY, readers: new Set(), restsOnOthers: false, asker, step }
      this.#entries.set(term, entry)
      this.#open.add(entry)
      if (!asker) this.#settle(entry)
      else if (term.recursive || this.#depth > MAX_INLINE_DEPTH) this.#waiting.push(entry)
      else this.#evaluate(entry)
    }
    if (asker && entry.readers) {
      entry.readers.add(asker)
      asker.restsOnOthers = true
    }
    return entry.outcome
  }

  /** Asks until the first question has a value or nothing is left to ask. */
  #settle(first: Entry): void {
    try {
      this.#waiting.push(first)
      for (const next of this.#waiting) {
        this.#outdated.add(next)
        for (const entry of this.#outdated) {
          this.#outdated.delete(entry)
          if (entry.readers) this.#evaluate(entry)
          if (!first.readers) return
        }
      }
      for (const entry of this.#open) entry.readers = undefined
    } catch (error) {
      for (let entry = this.#current; entry && error instanceof GaveUp; entry = entry.asker) {
        if (entry.step !== undefined) error.path.unshift(entry.step)
      }
      throw error
    } finally {
      for (const { term, readers } of this.#open) if (readers) this.#entries.delete(term)
      this.#open.clear()
      this.#outdated.clear()
      this.#waiting.length = 0
      this.#current = undefined
      this.#depth = 0
    }
  }

  #evaluate(entry: Entry): void {
    const outer = this.#current
    this.#current = entry
    this.#depth++
    entry.restsOnOthers = false
    const outcome = firstOf(this.#projections, ({ type, projection }) => {
      const goal = projection.of(entry.term)
      return goal === this.terms.none ? EMPTY : new Search(this, type).run(goal)
    })
    this.#depth--
    this.#current = outer

    if (outcome.kind !== entry.outcome.kind) for (const reader of entry.readers ?? []) this.#outdated.add(reader)
    entry.outcome = outcome
    if (outcome.kind === 'found' || !entry.restsOnOthers) entry.readers = undefined
  }
}

/** The `unknown` that an exhausted budget or call stack stands for. Any other error is thrown on. */
export function outcomeOf(error: unknown): Outcome & { kind: 'unknown' } {
  if (error instanceof GaveUp) return { kind: 'unknown', doubts: [{ path: error.path, reason: error.message }] }
  if (!(error instanceof RangeError)) throw error
  return { kind: 'unknown', doubts: [{ path: [], reason: 'the schemas are too large or too deeply nested' }] }
}
