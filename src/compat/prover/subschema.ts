import { isDeepStrictEqual } from 'node:util'
import { EventsealError } from '../../contract/errors.js'
import { isObject, type Json, type JsonSchema, joinPointer } from '../../contract/json.js'
import { DIALECTS, type Dialect, dialectOf } from '../../schema/dialect.js'
import { Question } from './question.js'
import { type Doubt, type Outcome, unknown } from './solve/outcome.js'
import { outcomeOf } from './solve/solver.js'
import { SchemaDocument } from './translate/document.js'

export interface SubschemaOptions {
  /** By default each schema's own `$schema`, else the other's, else draft-07. */
  dialect?: Dialect | undefined
  /** Makes `format` a constraint, as it is in generated validators. Default false. */
  assertFormats?: boolean | undefined
}

export type SubschemaResult =
  { verdict: 'yes' } | { verdict: 'no'; witness: Json } | { verdict: 'unknown'; reason: string }

const DISPUTED = unknown('it holds by the specification, but not as ajv reads unevaluatedItems beside contains')

/**
 * Is every value that is valid under `a` also valid under `b`? `yes` is a proof. `no` has a witness that ajv accepts
 * under `a` and refuses under `b`. Work is bounded: past the bound the verdict is `unknown`, with the place and reason.
 *
 * @throws {EventsealError} SCHEMA_INVALID if a schema is malformed, OPTION_INVALID if the dialect is not known.
 */
export function subschema(a: JsonSchema, b: JsonSchema, options: SubschemaOptions = {}): SubschemaResult {
  const { dialect, assertFormats = false } = options
  if (dialect !== undefined && !DIALECTS.includes(dialect)) {
    throw new EventsealError(
      'OPTION_INVALID',
      `The dialect ${dialect} is not known. Use one of ${DIALECTS.join(', ')}.`,
    )
  }
  const [ofA, ofB] = [a, b].map((schema) => dialect ?? dialectOf(isObject(schema) ? schema.$schema : undefined))
  let outcome: Outcome
  try {
    const first = new SchemaDocument(a, ofA ?? ofB ?? 'draft-07', 'The first schema').root
    const second = new SchemaDocument(b, ofB ?? ofA ?? 'draft-07', 'The second schema').root
    const question = new Question(first, second, { assertFormats, contains: 'standard' })
    outcome = question.witness()
    // Where ajv departs from the specification, `yes` has to be true of both.
    if (question.translator.isAmbiguous && outcome.kind !== 'found') {
      const underAjv = new Question(first, second, { assertFormats, contains: 'ajv' }).witness()
      if (underAjv.kind !== 'empty') outcome = outcome.kind === 'empty' ? DISPUTED : underAjv
    }
  } catch (error) {
    outcome = outcomeOf(error)
  }
  if (outcome.kind === 'empty') return { verdict: 'yes' }
  if (outcome.kind === 'found') return { verdict: 'no', witness: outcome.value }
  if (isDeepStrictEqual(a, b)) return { verdict: 'yes' }
  const { path, reason } = outcome.doubts[0] as Doubt
  return { verdict: 'unknown', reason: `At ${joinPointer(path) || 'the root'}: ${reason}.` }
}
