import type { Json } from '../../contract/json.js'
import { Referee } from './confirm/referee.js'
import type { Term } from './logic/terms.js'
import { found, type Outcome, unknown } from './solve/outcome.js'
import { outcomeOf, Solver } from './solve/solver.js'
import type { SchemaNode } from './translate/document.js'
import { type Semantics, Translator } from './translate/translator.js'

const ATTEMPTS = 6

/** The values that `a` accepts and `b` refuses. */
export class Question {
  readonly translator: Translator
  readonly solver: Solver
  readonly difference: Term
  readonly #plainAjv: Referee
  readonly #runTime: Referee | undefined

  constructor(a: SchemaNode, b: SchemaNode, semantics: Semantics) {
    const translator = new Translator([a, b], semantics)
    this.translator = translator
    this.solver = new Solver(translator.terms)
    this.difference = translator.terms.without(translator.term(a), translator.term(b))
    const { assertFormats, isRunTime } = semantics
    this.#plainAjv = new Referee(a, b, { assertFormats, plain: true })
    this.#runTime = isRunTime ? new Referee(a, b, { assertFormats, plain: false }) : undefined
  }

  /** A copy of the value, since the solver's values share their parts, if ajv agrees that it is in the difference. */
  confirmed(value: Json, referee = this.#runTime ?? this.#plainAjv): Json | undefined {
    return referee.confirms(value) ? JSON.parse(JSON.stringify(value)) : undefined
  }

  /** A value of `term`, which lies within the difference, that ajv confirms. */
  witness(term = this.difference): Outcome {
    const { terms } = this.translator
    const refuted: Json[] = []
    try {
      while (refuted.length < ATTEMPTS) {
        const outcome = this.solver.ask(terms.without(term, terms.values(refuted)))
        if (outcome.kind !== 'found' && refuted.length === 0) return outcome
        if (outcome.kind !== 'found') break
        const confirmed = this.confirmed(outcome.value, this.#plainAjv)
        if (confirmed !== undefined) return found(confirmed)
        refuted.push(outcome.value)
      }
      const fallback = this.#runTime && this.confirmed(refuted[0] as Json)
      if (fallback !== undefined) return found(fallback)
    } catch (error) {
      return outcomeOf(error)
    }
    return unknown('ajv reads these schemas otherwise than the specification does, and confirms no example')
  }
}
