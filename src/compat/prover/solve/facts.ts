import type { Term } from '../logic/terms.js'

/** An atom that must be true of the value, or false. */
export interface Fact {
  readonly atom: Term
  readonly truth: boolean
}

export interface Limit {
  readonly limit: number
  readonly exclusive: boolean
}

/** The tightest of the bounds among the facts. */
export function limitsOf(facts: readonly Fact[]): { min: Limit; max: Limit } {
  const limits = {
    min: { limit: Number.NEGATIVE_INFINITY, exclusive: false },
    max: { limit: Number.POSITIVE_INFINITY, exclusive: false },
  }
  for (const { atom, truth } of facts) {
    if (atom.kind !== 'bound') continue
    const side = (atom.side === 'min') === truth ? 'min' : 'max'
    const exclusive = atom.exclusive === truth
    const { limit } = limits[side]
    const isTighter = atom.limit === limit ? exclusive : atom.limit > limit === (side === 'min')
    if (isTighter) limits[side] = { limit: atom.limit, exclusive }
  }
  return limits
}

/** The sizes that the facts allow for a string, object or array, both ends included. */
export function sizesOf(facts: readonly Fact[]): { min: number; max: number } {
  const { min, max } = limitsOf(facts)
  return { min: Math.max(0, min.limit + Number(min.exclusive)), max: max.limit - Number(max.exclusive) }
}
