import type { Term } from '../logic/terms.js'
import { distinctItems } from './distinct.js'
import { type Fact, sizesOf } from './facts.js'
import { allOf, EMPTY, firstOf, found, type Outcome, tooLarge } from './outcome.js'
import type { Solver } from './solver.js'

const MAX_ITEMS = 2 ** 20 + 1

/** Between `min` and `max` of the items from index `from` on fit `value`. */
interface Counter {
  readonly from: number
  readonly value: Term
  readonly min: number
  readonly max: number
}

/** A way to fill one position, and the counts after it. */
interface Move {
  readonly term: Term
  readonly counts: readonly number[]
}

export function solveArray(solver: Solver, facts: readonly Fact[]): Outcome {
  return new ArrayProblem(solver, facts).solve()
}

/** Picks a term for each position in turn. Past the prefix, all positions are alike. */
class ArrayProblem {
  readonly #solver: Solver
  readonly #sizes: { min: number; max: number }
  readonly #positions = new Map<number, Term[]>()
  readonly #counters: Counter[] = []
  readonly #tried = new Map<string, Outcome>()
  #prefix = 0
  #unique: boolean | undefined

  constructor(solver: Solver, facts: readonly Fact[]) {
    const { terms } = solver
    this.#solver = solver
    this.#sizes = sizesOf(facts)
    for (const { atom, truth } of facts) {
      if (atom.kind === 'unique') {
        this.#unique = truth
        if (!truth) this.#sizes.min = Math.max(this.#sizes.min, 2)
      } else if (atom.kind === 'item') {
        const others = this.#positions.get(atom.index) ?? []
        this.#positions.set(atom.index, [...others, truth ? atom.value : terms.not(atom.value)])
        this.#prefix = Math.max(this.#prefix, atom.index + 1)
        if (!truth) this.#sizes.min = Math.max(this.#sizes.min, atom.index + 1)
      } else if (atom.kind === 'count') {
        const isLower = (atom.side === 'min') === truth
        const limit = truth ? atom.limit : atom.limit + (isLower ? 1 : -1)
        const [min, max] = isLower ? [limit, Number.POSITIVE_INFINITY] : [0, limit]
        this.#counters.push({ from: atom.from, value: atom.value, min, max })
        this.#prefix = Math.max(this.#prefix, atom.from)
        if (isLower) this.#sizes.min = Math.max(this.#sizes.min, atom.from + limit)
      }
    }
  }

  solve(): Outcome {
    if (this.#sizes.min > this.#sizes.max) return EMPTY
    const spare = this.#unique === false ? 2 : 0
    return this.#extend([], Array(this.#counters.length).fill(0), spare)
  }

  /** `spare` is how many more items may be added that neither a count nor the length calls for: a repeated pair. */
  #extend(items: readonly Term[], counts: readonly number[], spare: number): Outcome {
    const solver = this.#solver
    solver.terms.budget.spend(items.length + 4)
    const history = this.#unique === undefined ? '' : items.map((item) => item.id).sort()
    const key = `${items.length} ${counts} ${spare} ${history}`
    const tried = this.#tried.get(key)
    if (tried) return tried

    const isCounted = this.#counters.every((counter, index) => (counts[index] as number) >= counter.min)
    const inTail = items.length >= this.#prefix
    const isShort = items.length < this.#sizes.min
    const attempts: (() => Outcome)[] = []
    const moves = (): Move[] => (items.length < this.#sizes.max ? this.#moves(items.length, counts) : [])
    const isIdle = (move: Move): boolean => move.counts.every((count, index) => count === counts[index])

    if (isCounted && !isShort) attempts.push(() => this.#build(items))
    if (isCounted && isShort && inTail) {
      const all = moves()
      const filler = all.find(isIdle)
      if (filler) attempts.push(() => this.#fill(items, filler.term))
      // With one way to go on, filling has tried it.
      if (filler && all.length === 1) return this.#fill(items, filler.term)
    }
    if (!isCounted || isShort || this.#unique === false) {
      const attempt = (move: Move): Outcome => {
        const helps = this.#counters.some(({ min }, i) => (counts[i] as number) < min && move.counts[i] !== counts[i])
        const left = inTail && !helps && !isShort ? spare - 1 : spare
        if (left < 0) return EMPTY
        const next = [...items, move.term]
        if (this.#unique && distinctItems(solver, next).kind === 'empty') return EMPTY
        return this.#extend(next, move.counts, left)
      }
      attempts.push(() => (inTail && !this.#canCount(items.length, counts) ? EMPTY : firstOf(moves(), attempt)))
    }
    const outcome = firstOf(attempts, (attempt) => attempt())
    this.#tried.set(key, outcome)
    return outcome
  }

  #canCount(position: number, counts: readonly number[]): boolean {
    const moves = this.#moves(position, counts)
    return this.#counters.every(({ min }, index) => {
      const count = counts[index] as number
      return count >= min || moves.some((move) => move.counts[index] !== count)
    })
  }

  /** Each way for the item at this position to be counted or not, that some value can take. */
  #moves(position: number, counts: readonly number[]): Move[] {
    const solver = this.#solver
    const { terms } = solver
    const full = this.#counters.filter(({ from, max }, index) => position >= from && (counts[index] as number) >= max)
    const base = terms.and([...(this.#positions.get(position) ?? []), ...full.map(({ value }) => terms.not(value))])
    const isPossible = (move: Move): boolean => solver.solveAt(position, move.term).kind !== 'empty'
    let moves: Move[] = [{ term: base, counts }].filter(isPossible)
    for (const [index, counter] of this.#counters.entries()) {
      const count = counts[index] as number
      const isCapped = Number.isFinite(counter.max)
      if (position < counter.from || full.includes(counter) || (!isCapped && count >= counter.min)) continue
      const split = moves.flatMap((move) => {
        const counted = { term: terms.and([move.term, counter.value]), counts: move.counts.with(index, count + 1) }
        return isCapped ? [{ ...move, term: terms.without(move.term, counter.value) }, counted] : [counted, move]
      })
      moves = split.filter(isPossible)
    }
    return moves
  }

  #fill(items: readonly Term[], filler: Term): Outcome {
    const { min } = this.#sizes
    const padded = (length: number): Term[] => items.concat(Array(length - items.length).fill(filler))
    if (min > MAX_ITEMS) {
      const start = this.#unique ? this.#build(padded(items.length + 1000)) : undefined
      return start?.kind === 'empty' ? start : tooLarge(min, 'items')
    }
    this.#solver.terms.budget.spend(min >> 2)
    const outcome = this.#build(padded(min))
    if (this.#unique !== false || outcome.kind === 'found') return outcome
    return this.#build(padded(Math.min(this.#sizes.max, Math.max(min, items.length + 2))))
  }

  #build(items: readonly Term[]): Outcome {
    const solver = this.#solver
    if (this.#unique) return distinctItems(solver, items)
    const values = (terms: readonly Term[]): Outcome => allOf(terms, (term, at) => solver.solveAt(at, term), found)
    if (this.#unique === undefined) return values(items)
    return firstOf(pairsOf(items), ([i, j]) => {
      const both = solver.terms.and([items[i] as Term, items[j] as Term])
      const twin = solver.solveAt(i, both)
      return twin.kind === 'found' ? values(items.with(i, both).with(j, both)) : twin
    })
  }
}

/** Pairs of positions, one for each pair of terms. */
function* pairsOf(items: readonly Term[]): Iterable<[number, number]> {
  const first = [...new Set(items)].map((term) => items.indexOf(term))
  for (const i of first) {
    for (const term of new Set(items.slice(i + 1))) yield [i, items.indexOf(term, i + 1)]
  }
}
