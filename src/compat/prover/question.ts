import type { Json } from '../../contract/json.js'
import { Referee } from './confirm.js'
import { type Term, type Terms, typeOf } from './logic/terms.js'
import { found, type Outcome, unknown } from './solve/outcome.js'
import { outcomeOf, Solver } from './solve/solver.js'
import type { SchemaNode } from './translate/document.js'
import { type Semantics, Translator } from './translate/translator.js'

const ATTEMPTS = 12

/** The values that `a` accepts and `b` refuses. */
export class Question {
  readonly translator: Translator
  readonly solver: Solver
  readonly difference: Term
  readonly #referees: [Referee, Referee]

  constructor(a: SchemaNode, b: SchemaNode, semantics: Semantics) {
    const translator = new Translator([a, b], semantics)
    this.translator = translator
    this.solver = new Solver(translator.terms)
    this.difference = translator.terms.without(translator.term(a), translator.term(b))
    this.#referees = [new Referee(a, semantics.assertFormats), new Referee(b, semantics.assertFormats)]
  }

  /** A copy of the value, since the solver's values share their parts, if ajv agrees that it is in the difference. */
  confirmed(value: Json): Json | undefined {
    const [a, b] = this.#referees
    return a.accepts(value) && !b.accepts(value) ? JSON.parse(JSON.stringify(value)) : undefined
  }

  /** A value of `term`, which lies within the difference, that ajv confirms. */
  witness(term = this.difference): Outcome {
    const { terms } = this.translator
    const refuted: Term[] = []
    try {
      while (refuted.length < ATTEMPTS) {
        const outcome = this.solver.ask(terms.without(term, terms.or(refuted)))
        if (outcome.kind !== 'found' && refuted.length === 0) return outcome
        if (outcome.kind !== 'found') break
        const confirmed = this.confirmed(outcome.value)
        if (confirmed !== undefined) return found(confirmed)
        refuted.push(shapeOf(terms, outcome.value))
      }
    } catch (error) {
      return outcomeOf(error)
    }
    return unknown('ajv reads these schemas otherwise than the specification does, and confirms no example')
  }
}

/** The values with the same fields, lengths and types. Where ajv misreads one of them, it tends to misread all. */
function shapeOf(terms: Terms, value: Json): Term {
  const type = typeOf(value)
  if (typeof value !== 'object' || value === null) return terms.type(type)
  const entries = Object.entries(value)
  const parts = entries.flatMap(([name, inner]) =>
    type === 'array' ? terms.item(Number(name), shapeOf(terms, inner)) : terms.field(name, shapeOf(terms, inner)),
  )
  const present =
    type === 'array' ? [terms.bound(type, 'min', entries.length)] : entries.map(([name]) => terms.has(name))
  const sameSize = terms.and([terms.type(type), terms.bound(type, 'max', entries.length), ...present])
  return terms.and([sameSize, ...parts.filter((_, index) => typeof entries[index]?.[1] === 'object')])
}
