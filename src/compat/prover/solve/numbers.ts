import type { Json } from '../../../contract/json.js'
import { isMultipleOf } from '../../../contract/values.js'
import { type Fact, type Limit, limitsOf } from './facts.js'
import { EMPTY, found, type Outcome, unknown } from './outcome.js'
import type { Solver } from './solver.js'

const TRIES = 2000
const TRIES_FOR_AGREEMENT = 60
const FINEST_PLACES = 40

/** `units / 10 ** places`, exactly. */
interface Decimal {
  readonly units: bigint
  readonly places: number
}

export function solveNumber(solver: Solver, facts: readonly Fact[], fits: (value: Json) => boolean): Outcome {
  const { min, max } = limitsOf(facts)
  if (min.limit > max.limit) return EMPTY
  if (min.limit === max.limit) return fits(min.limit) ? found(min.limit) : EMPTY
  const stepsThat = (wanted: boolean): Decimal[] =>
    facts.flatMap(({ atom, truth }) => (atom.kind === 'multiple' && truth === wanted ? [decimalOf(atom.step)] : []))
  const [required, forbidden] = [stepsThat(true), stepsThat(false)]
  const tries = facts.reduce((sum, { atom }) => sum + (atom.kind === 'values' ? atom.values.size : 0), TRIES)

  const walk = (step: Decimal): Outcome => {
    if (forbidden.some((other) => divides(other, step))) return EMPTY
    let [tried, isExact] = [0, true]
    let fallback: Outcome | undefined
    for (const multiple of multiplesOf(step, min, max)) {
      solver.terms.budget.spend(4)
      const value = Number(`${multiple.units}e-${multiple.places}`)
      if (Number.isFinite(value) && fits(value)) {
        if (validatorsAgree(value, solver.terms.steps)) return found(value)
        fallback ??= found(value)
      }
      isExact &&= Number.isFinite(value) && isSame(decimalOf(value), multiple)
      if (++tried > (fallback ? TRIES_FOR_AGREEMENT : tries)) return fallback ?? NO_DOUBLE
    }
    return fallback ?? (isExact ? EMPTY : NO_DOUBLE)
  }

  if (required.length > 0) return orFarther(walk(required.reduce(leastCommonMultiple)), min, max, fits)
  const finest = Math.max(...[min, max].map(({ limit }) => (Number.isFinite(limit) ? decimalOf(limit).places : 0)))
  const places = [...Array(FINEST_PLACES).keys(), finest + 1]
  for (const step of places.flatMap((place) => [
    { units: 1n, places: place },
    { units: 5n, places: place + 1 },
  ])) {
    const outcome = orFarther(walk(step), min, max, fits)
    if (outcome.kind === 'found') return outcome
  }
  return NO_DOUBLE
}

const NO_DOUBLE = unknown('no double-precision number was found within the bounds, though a finer one may exist')

/** Past 2^53 the next multiples all round back to the bound, so the tries must leap. */
function orFarther(outcome: Outcome, min: Limit, max: Limit, fits: (value: Json) => boolean): Outcome {
  if (outcome.kind !== 'unknown') return outcome
  const leaps = [min.limit * 10, max.limit * 10, min.limit * 2, max.limit * 2, min.limit, max.limit]
  const value = [...leaps, min.limit / 2 + max.limit / 2].find((leap) => Number.isFinite(leap) && fits(leap))
  return value === undefined ? outcome : found(value)
}

/** Whether dividing in binary, as most validators do, gives the same answers as exact decimals. */
function validatorsAgree(value: number, steps: Iterable<number>): boolean {
  for (const step of steps) {
    const quotient = value / step
    if (step !== 1 && isMultipleOf(value, step) !== (quotient === Number.parseInt(`${quotient}`, 10))) return false
  }
  return true
}

/** The multiples of `step` within the limits, nearest to zero first. */
function* multiplesOf(step: Decimal, min: Limit, max: Limit): Iterable<Decimal> {
  const lastWithin = (limit: number, exclusive: boolean): bigint => {
    const [bound, unit] = aligned(decimalOf(limit), step)
    const rest = ((bound % unit) + unit) % unit
    return (bound - rest) / unit - (exclusive && rest === 0n ? 1n : 0n)
  }
  const low = Number.isFinite(min.limit) ? -lastWithin(-min.limit, min.exclusive) : undefined
  const high = Number.isFinite(max.limit) ? lastWithin(max.limit, max.exclusive) : undefined
  let up = low !== undefined && low > 0n ? low : 0n
  let down = high !== undefined && high < -1n ? high : -1n
  for (;;) {
    const [canRise, canFall] = [high === undefined || up <= high, low === undefined || down >= low]
    if (!canRise && !canFall) return
    if (canRise) yield { units: up++ * step.units, places: step.places }
    if (canFall && (!canRise || up > 1n)) yield { units: down-- * step.units, places: step.places }
  }
}

function decimalOf(value: number): Decimal {
  const [mantissa = '', exponent] = value.toExponential().split('e')
  const [whole, fraction = ''] = mantissa.split('.')
  const places = fraction.length - Number(exponent)
  return { units: BigInt(whole + fraction) * 10n ** BigInt(Math.max(0, -places)), places: Math.max(0, places) }
}

/** The units of both, at the same number of places. */
function aligned(a: Decimal, b: Decimal): [bigint, bigint] {
  const places = Math.max(a.places, b.places)
  return [a.units * 10n ** BigInt(places - a.places), b.units * 10n ** BigInt(places - b.places)]
}

function isSame(a: Decimal, b: Decimal): boolean {
  const [x, y] = aligned(a, b)
  return x === y
}

function divides(step: Decimal, value: Decimal): boolean {
  const [x, y] = aligned(step, value)
  return y % x === 0n
}

function leastCommonMultiple(a: Decimal, b: Decimal): Decimal {
  const [x, y] = aligned(a, b)
  const gcd = (m: bigint, n: bigint): bigint => (n === 0n ? m : gcd(n, m % n))
  return { units: (x / gcd(x, y)) * y, places: Math.max(a.places, b.places) }
}
