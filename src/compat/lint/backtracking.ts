import { type CharSet, type Concatenation, type Element, JS, type NoParent } from 'refa'
import { compilePattern } from '../../contract/values.js'

/** One character of the pattern, and the characters that may come next, once for each way of getting there. */
interface Position {
  readonly characters: CharSet
  readonly next: Position[]
}

interface Fragment {
  readonly first: Position[]
  readonly last: Position[]
  readonly isOptional: boolean
}

const EMPTY: Fragment = { first: [], last: [], isOptional: true }
/** A repetition with a higher bound is as bad as one with none. */
const MAX_UNROLLED = 16
const MAX_POSITIONS = 400

/**
 * True if matching can take exponential time: when some text leads round a loop of the pattern in two ways, each
 * repetition of that text doubles the ways that a backtracking engine tries. Lookarounds are taken to always hold.
 */
export function backtracksExponentially(source: string): boolean {
  let positions: Position[]
  try {
    const parsed = JS.Parser.fromLiteral(compilePattern(source)).parse({ backreferences: 'unknown', simplify: false })
    positions = positionsOf(parsed.expression.alternatives)
  } catch {
    // Too large to analyse.
    return false
  }
  return positions.some(loopsTwoWays)
}

function positionsOf(alternatives: readonly NoParent<Concatenation>[]): Position[] {
  const positions: Position[] = []
  const link = (from: Fragment, to: Fragment): void => {
    for (const position of from.last) position.next.push(...to.first)
  }
  const then = (a: Fragment, b: Fragment): Fragment => {
    link(a, b)
    return {
      first: a.isOptional ? [...a.first, ...b.first] : a.first,
      last: b.isOptional ? [...a.last, ...b.last] : b.last,
      isOptional: a.isOptional && b.isOptional,
    }
  }
  const either = (options: readonly NoParent<Concatenation>[]): Fragment => {
    const parts = options.map(({ elements }) => elements.map(fragmentOf).reduce(then, EMPTY))
    const [first, last] = [parts.flatMap((part) => part.first), parts.flatMap((part) => part.last)]
    return { first, last, isOptional: parts.some((part) => part.isOptional) }
  }
  const fragmentOf = (element: NoParent<Element>): Fragment => {
    if (element.type === 'Unknown') return EMPTY
    if (element.type === 'Alternation') return either(element.alternatives)
    if (element.type === 'Assertion') {
      // What is inside can blow up on its own, and takes no part in the text around it.
      either(element.alternatives)
      return EMPTY
    }
    if (element.type === 'CharacterClass') {
      const position = { characters: element.characters, next: [] }
      if (positions.push(position) > MAX_POSITIONS) throw new RangeError('Too many positions')
      return { first: [position], last: [position], isOptional: false }
    }
    const isLoop = element.max > MAX_UNROLLED && element.max > element.min
    const copies = isLoop ? Math.max(1, element.min) : element.max
    let rest = EMPTY
    for (let copy = Math.min(copies, MAX_UNROLLED); copy > 0; copy--) {
      const body = either(element.alternatives)
      if (isLoop && rest === EMPTY) link(body, body)
      const joined = then(body, rest)
      rest = { ...joined, isOptional: joined.isOptional || copy > element.min }
    }
    return rest
  }
  either(alternatives)
  return positions
}

/** Follows two paths over the same text from `start`, and sees whether they part and both come back. */
function loopsTwoWays(start: Position): boolean {
  const seen = new Map<Position, Set<Position>>()
  const together = new Set([start])
  const apart: [Position, Position][] = []
  const part = (a: Position, b: Position): void => {
    if (seen.get(a)?.has(b) || a.characters.isDisjointWith(b.characters)) return
    seen.set(a, (seen.get(a) ?? new Set()).add(b))
    apart.push([a, b])
  }
  for (const { next } of together) for (const position of next) together.add(position)
  if (![...together].some(({ next }) => next.includes(start))) return false
  for (const [at, a] of start.next.entries()) for (const b of start.next.slice(at + 1)) part(a, b)
  for (const [a, b] of apart) {
    if (a === start && b === start) return true
    for (const nextA of a.next) for (const nextB of b.next) part(nextA, nextB)
  }
  return false
}
