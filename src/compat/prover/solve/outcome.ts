import type { Json } from '../../../contract/json.js'

/** Something that could not be decided, at this path into the value. */
export interface Doubt {
  readonly path: readonly string[]
  readonly reason: string
}

/** A value of a set, or the proof that it has none, or neither. */
export type Outcome =
  | { readonly kind: 'found'; readonly value: Json }
  | { readonly kind: 'empty' }
  | { readonly kind: 'unknown'; readonly doubts: readonly Doubt[] }

export const EMPTY: Outcome = { kind: 'empty' }
const MAX_DOUBTS = 50

export function found(value: Json): Outcome {
  return { kind: 'found', value }
}

export function unknown(reason: string): Outcome {
  return { kind: 'unknown', doubts: [{ path: [], reason }] }
}

export function tooLarge(size: number, unit: string): Outcome {
  return unknown(`an example would need ${size} ${unit}, too many to build`)
}

/** The first attempt that finds a value. Empty only if every attempt is. */
export function firstOf<Option>(options: Iterable<Option>, attempt: (option: Option) => Outcome): Outcome {
  const doubts: Doubt[] = []
  for (const option of options) {
    const outcome = attempt(option)
    if (outcome.kind === 'found') return outcome
    if (outcome.kind === 'unknown' && doubts.length < MAX_DOUBTS) doubts.push(...outcome.doubts)
  }
  return doubts.length > 0 ? { kind: 'unknown', doubts } : EMPTY
}

/** A value built from one value for each part. Empty if any part is, whatever is in doubt about the others. */
export function allOf<Part>(
  parts: readonly Part[],
  attempt: (part: Part, index: number) => Outcome,
  build: (values: Json[]) => Outcome,
): Outcome {
  const values: Json[] = []
  let doubt: Outcome | undefined
  for (const [index, part] of parts.entries()) {
    const outcome = attempt(part, index)
    if (outcome.kind === 'empty') return outcome
    if (outcome.kind === 'found') values.push(outcome.value)
    else doubt ??= outcome
  }
  return doubt ?? build(values)
}
