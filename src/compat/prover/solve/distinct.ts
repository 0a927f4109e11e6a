import { isObject, type Json } from '../../../contract/json.js'
import { valueKey } from '../../../contract/values.js'
import type { Term } from '../logic/terms.js'
import { EMPTY, found, type Outcome } from './outcome.js'
import type { Solver } from './solver.js'
import { plainWord } from './strings.js'

/** A usable value that is a small change away from `value`. Far cheaper than solving, when many are needed. */
export function anotherValue(value: Json, serial: number, isUsable: (value: Json) => boolean): Json | undefined {
  for (const variant of variantsOf(value, serial)) if (isUsable(variant)) return variant
  return undefined
}

function* variantsOf(value: Json, serial: number): Iterable<Json> {
  if (typeof value === 'number') {
    yield* [value + 1, value - 1]
  } else if (typeof value === 'string') {
    for (const tail of [plainWord(serial, 0), `${serial}`]) {
      const stem = value.slice(0, Math.max(0, value.length - tail.length))
      yield* [stem + tail, tail + value.slice(tail.length), value.replace(/\d*$/, '') + tail]
    }
  } else if (Array.isArray(value)) {
    for (const [index, item] of value.entries())
      for (const next of variantsOf(item, serial)) yield value.with(index, next)
    yield [...value, serial]
  } else if (isObject(value)) {
    for (const [name, field] of Object.entries(value)) {
      for (const next of variantsOf(field, serial)) yield { ...value, [name]: next }
    }
    yield { ...value, a: serial }
  }
}

/** The values of one term, found as they are needed. */
class Supply {
  readonly keys: string[] = []
  readonly values = new Map<string, Json>()
  /** How many of the values are known to be in use. */
  used = 0
  /** Why there are no more. */
  end: Outcome | undefined

  grow(solver: Solver, term: Term, position: number): boolean {
    if (this.end) return false
    const last = this.values.get(this.keys.at(-1) ?? '')
    const isNew = (value: Json): boolean => solver.holds(term, value) && !this.values.has(valueKey(value))
    let value = last === undefined ? undefined : anotherValue(last, this.keys.length, isNew)
    if (value === undefined) {
      const outcome = solver.solveAt(
        position,
        solver.terms.without(term, solver.terms.values([...this.values.values()])),
      )
      if (outcome.kind !== 'found') {
        this.end = outcome
        return false
      }
      value = outcome.value
    }
    this.keys.push(valueKey(value))
    this.values.set(valueKey(value), value)
    return true
  }
}

/** An array with one value of each term and no two the same: a bipartite matching of positions to values. */
export function distinctItems(solver: Solver, items: readonly Term[]): Outcome {
  const supplies = new Map(items.map((term) => [term, new Supply()]))
  const holders = new Map<string, number>()
  const values: Json[] = []

  const place = (position: number, visited: Set<Supply>): boolean => {
    const term = items[position] as Term
    const supply = supplies.get(term) as Supply
    if (visited.has(supply)) return false
    visited.add(supply)
    const take = (key: string): boolean => {
      holders.set(key, position)
      values[position] = supply.values.get(key) as Json
      return true
    }
    for (; supply.used < supply.keys.length || supply.grow(solver, term, position); supply.used++) {
      solver.terms.budget.spend(4)
      const key = supply.keys[supply.used] as string
      if (!holders.has(key)) return take(key)
    }
    return supply.keys.some((key) => place(holders.get(key) as number, visited) && take(key))
  }

  for (const position of items.keys()) {
    const visited = new Set<Supply>()
    if (!place(position, visited)) return [...visited].find(({ end }) => end?.kind === 'unknown')?.end ?? EMPTY
  }
  return found(values)
}
