import type { Json, JsonSchema } from '../../contract/json.js'
import { findBreaks } from './breaks.js'

export type Inhabitant =
  { verdict: 'inhabited'; value: Json } | { verdict: 'empty' } | { verdict: 'unknown'; reason: string }

/**
 * A small value that a canonical 2020-12 schema accepts, or the proof that it accepts none.
 *
 * @throws {EventsealError} SCHEMA_INVALID
 */
export function inhabitant(schema: JsonSchema): Inhabitant {
  const { breaks, undecided } = findBreaks(schema, false)
  if (breaks[0]) return { verdict: 'inhabited', value: breaks[0].witness }
  if (!undecided[0]) return { verdict: 'empty' }
  return { verdict: 'unknown', reason: `at ${undecided[0].pointer || 'the root'}, ${undecided[0].reason}` }
}
