import { addTo } from '../../../contract/groups.js'
import type { Json } from '../../../contract/json.js'
import { remoteReason } from '../logic/holds.js'
import { type JsonType, partsOf, type Term, type TermOf } from '../logic/terms.js'
import { solveArray } from './arrays.js'
import type { Fact } from './facts.js'
import { solveNumber } from './numbers.js'
import { solveObject } from './objects.js'
import { EMPTY, firstOf, found, type Outcome, unknown } from './outcome.js'
import type { Solver } from './solver.js'
import { solveString } from './strings.js'

/** A conjunction that must be false: the value has to break one of its parts. */
type Choice = TermOf<'and'>

const CHOICES_COMPARED = 6

/**
 * Looks for a value of one type. It builds a value from the plain facts alone, and branches only on a choice that this
 * value fails, so the many branches of a union that have nothing to do with it are never opened.
 */
export class Search {
  readonly #solver: Solver
  readonly #type: JsonType
  readonly #assumed = new Set<Term>()
  readonly #trail: Term[] = []
  readonly #facts: Fact[] = []
  readonly #choices: Choice[] = []
  readonly #made = new Set<Choice>()
  /** How often each choice was a dead end. Those are tried first. */
  readonly #failures = new Map<Choice, number>()
  /** What the goal says outright about each field. */
  readonly #fields = new Map<string, Term[]>()

  constructor(solver: Solver, type: JsonType) {
    this.#solver = solver
    this.#type = type
  }

  run(goal: Term): Outcome {
    for (const part of partsOf(goal)) {
      if (part.kind === 'field') addTo(this.#fields, part.name, part.value)
    }
    return this.#assuming(goal, () => this.#explore())
  }

  #explore(): Outcome {
    const unmade = this.#choices.filter((choice) => !this.#made.has(choice))
    const plain = this.#solveFacts(unmade)
    if (plain.kind === 'empty') return plain
    const failed = plain.kind === 'found' ? unmade.filter((choice) => this.#solver.holds(choice, plain.value)) : unmade
    if (failed.length === 0) return plain
    const { choice, options } = this.#narrowest(failed)
    this.#made.add(choice)
    const outcome = firstOf(options, (option) => this.#assuming(option, () => this.#explore()))
    this.#made.delete(choice)
    if (outcome.kind === 'empty') this.#failures.set(choice, (this.#failures.get(choice) ?? 0) + 1)
    return outcome
  }

  #narrowest(choices: Choice[]): { choice: Choice; options: Iterable<Term> } {
    const [only] = choices as [Choice]
    if (choices.length === 1) return { choice: only, options: this.#optionsOf(only) }
    const failures = (choice: Choice): number => this.#failures.get(choice) ?? 0
    choices.sort((a, b) => failures(b) - failures(a) || b.id - a.id)
    let best: { choice: Choice; options: Term[] } | undefined
    for (const choice of choices.slice(0, CHOICES_COMPARED)) {
      const options: Term[] = []
      for (const option of this.#optionsOf(choice)) {
        if (this.#assuming(option, () => this.#solveFacts([])).kind !== 'empty') options.push(option)
        if (options.length === best?.options.length) break
      }
      if (!best || options.length < best.options.length) best = { choice, options }
      if (options.length === 0) break
    }
    return best as { choice: Choice; options: Term[] }
  }

  /** The ways to make a choice, less those that are seen to fail without building a whole value. */
  *#optionsOf(choice: Choice): Iterable<Term> {
    const { terms } = this.#solver
    terms.budget.spend(choice.parts.length)
    for (const part of choice.parts) {
      if (this.#assumed.has(part)) continue
      if (part.kind === 'field') {
        const broken = terms.without(terms.and(this.#fields.get(part.name) ?? []), part.value)
        if (this.#solver.solveAt(part.name, broken).kind === 'empty') continue
      }
      yield terms.not(part)
    }
  }

  #assuming(term: Term, then: () => Outcome): Outcome {
    const [trail, facts, choices] = [this.#trail.length, this.#facts.length, this.#choices.length]
    const outcome = partsOf(term).every((part) => this.#assume(part)) ? then() : EMPTY
    for (const part of this.#trail.splice(trail)) this.#assumed.delete(part)
    this.#facts.length = facts
    this.#choices.length = choices
    return outcome
  }

  #assume(term: Term): boolean {
    this.#solver.terms.budget.spend()
    if (term.kind === 'types') return term.may !== 0
    if (term.opposite && this.#assumed.has(term.opposite)) return false
    if (this.#assumed.has(term)) return true
    this.#assumed.add(term)
    this.#trail.push(term)
    if (term.kind !== 'not') this.#facts.push({ atom: term, truth: true })
    else if (term.inner.kind === 'and') this.#choices.push(term.inner)
    else this.#facts.push({ atom: term.inner, truth: false })
    return true
  }

  /** Where the values can be listed, the choices are settled here too. */
  #solveFacts(choices: readonly Choice[]): Outcome {
    const solver = this.#solver
    solver.terms.budget.spend(this.#facts.length + 8)
    const facts = this.#facts.filter(({ atom }) => atom.kind !== 'remote')
    const fits = (value: Json): boolean => facts.every(({ atom, truth }) => solver.holds(atom, value) === truth)
    const listed = this.#listed()
    const outcome = listed
      ? firstOf(listed, (value) => (fits(value) && !choices.some((c) => solver.holds(c, value)) ? found(value) : EMPTY))
      : THEORIES[this.#type as keyof typeof THEORIES](solver, facts, fits)
    const remote = this.#facts.find(({ atom }) => atom.kind === 'remote')?.atom
    return remote?.kind === 'remote' && outcome.kind !== 'empty' ? unknown(remoteReason(remote.uri)) : outcome
  }

  #listed(): Iterable<Json> | undefined {
    if (this.#type === 'null') return [null]
    if (this.#type === 'boolean') return [true, false]
    for (const { atom, truth } of this.#facts) if (truth && atom.kind === 'values') return atom.values
    return undefined
  }
}

const THEORIES = { string: solveString, number: solveNumber, object: solveObject, array: solveArray }
