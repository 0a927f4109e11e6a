import type { Contract, EventModel } from '../schema/model.js'
import { canonicalRoot, RUN_TIME } from './prover/breaks.js'
import { holds } from './prover/logic/holds.js'
import type { SchemaNode } from './prover/translate/document.js'
import { Translator } from './prover/translate/translator.js'

/**
 * The events whose examples may not fit. Compiling a validator for each event would be most of a large contract's
 * check, so the prover reads the examples first, and ajv is left to explain only the ones that it does not clear.
 */
export function eventsWithDoubtfulExamples({ events }: Contract): EventModel[] {
  const shown = events.filter(({ examples }) => examples.length > 0)
  try {
    const root = canonicalRoot({
      anyOf: shown.map(({ payload }) => payload.root),
      $defs: shown[0]?.payload.definitions,
    })
    const schemas = root.branches('anyOf')
    const translator = new Translator([root], RUN_TIME)
    const { budget } = translator.terms
    return shown.filter(({ examples }, at) => {
      budget.renew()
      return !examples.every(({ payload }) => holds(translator.term(schemas[at] as SchemaNode), payload, budget))
    })
  } catch {
    // Where the prover gives up, ajv decides.
    return shown
  }
}
