import type { Budget } from '../logic/budget.js'
import type { Expression, Look } from './expression.js'

type Shape =
  /** `here` ends a look-behind: it is true only at the position that asks. */
  | { kind: 'all' | 'none' | 'here' }
  /** A match of `head`, which is a repeat with `done` rounds behind it or any other expression, and then `next`. */
  | { kind: 'then'; head: Expression; done: number; next: Rest }
  | { kind: 'and' | 'or'; parts: readonly Rest[] }
  | { kind: 'not'; inner: Rest }

/** What the rest of a string has to be. `shortest` is a lower bound on its length. */
export type Rest = Shape & { readonly id: number; readonly shortest: number; readonly endsHere: boolean }

/** One position in a string: the next character, or END, and what each look-behind sees there. */
export interface Position {
  readonly character: number
  behind(look: Look): Rest
}

export const END = -1

/** Brzozowski derivatives, extended to look-arounds, with counted repeats kept as counts. */
export class Derivatives {
  readonly #budget: Budget
  readonly #known = new Map<string, Rest>()
  readonly all = this.#intern('all', { kind: 'all' }, 0)
  readonly none = this.#intern('none', { kind: 'none' }, Number.POSITIVE_INFINITY)
  readonly here = this.#intern('here', { kind: 'here' }, 0, true)

  constructor(budget: Budget) {
    this.#budget = budget
  }

  followedBy(head: Expression, next: Rest, done = 0): Rest {
    const own = head.kind === 'repeat' ? head.body.shortest * Math.max(0, head.min - done) : head.shortest
    const shape = { kind: 'then', head, done, next } as const
    return this.#intern(`${head.id},${done},${next.id}`, shape, own + next.shortest, next.endsHere)
  }

  /** What must follow the character at `at`. When `asking`, a look-behind's match has to end before that character. */
  derive(rest: Rest, at: Position, asking = false): Rest {
    this.#budget.spend()
    switch (rest.kind) {
      case 'all':
      case 'none':
        return rest
      case 'here':
        return asking ? this.all : this.none
      case 'not':
        return this.#not(this.derive(rest.inner, at, asking))
      case 'and':
        return this.#and(rest.parts.map((part) => this.derive(part, at, asking)))
      case 'or':
        return this.#or(rest.parts.map((part) => this.derive(part, at, asking)))
      case 'then': {
        const taken = asking && rest.endsHere ? this.none : this.#take(rest.head, rest.next, at, rest.done)
        const skipped = this.#skip(rest.head, at, rest.done)
        if (skipped === this.none) return taken
        return this.#or([taken, this.#and([skipped, this.derive(rest.next, at, asking)])])
      }
    }
  }

  /** What must follow if the expression's match begins with this character. */
  #take(expression: Expression, next: Rest, at: Position, done = 0): Rest {
    if (at.character === END) return this.none
    this.#budget.spend()
    switch (expression.kind) {
      case 'character':
        return expression.set.has(at.character) ? next : this.none
      case 'look':
        return this.none
      case 'choice':
        return this.#or(expression.parts.map((part) => this.#take(part, next, at)))
      case 'sequence': {
        const options: Rest[] = []
        let skipped = this.all
        for (const [index, part] of expression.parts.entries()) {
          if (part.kind !== 'look' && (part.kind !== 'character' || part.set.has(at.character))) {
            const after = expression.parts.slice(index + 1).reduceRight((rest, p) => this.followedBy(p, rest), next)
            options.push(this.#and([skipped, this.#take(part, after, at)]))
          }
          skipped = this.#and([skipped, this.#skip(part, at)])
          if (skipped === this.none) break
        }
        return this.#or(options)
      }
      case 'repeat': {
        const { body, min, max } = expression
        if (done >= max) return this.none
        const round = (count: number): Rest => {
          const kept = Number.isFinite(max) ? count : Math.min(count, min)
          return this.#take(body, count >= max ? next : this.followedBy(expression, next, kept), at)
        }
        // Rounds that match nothing may make up any part of the minimum.
        const skipped = done + 1 < min ? this.#skip(body, at) : this.none
        const options = [round(done + 1)]
        if (skipped === this.none) return options[0] as Rest
        for (let count = done + 2; count <= min; count++) options.push(this.#and([skipped, round(count)]))
        return this.#or(options)
      }
    }
  }

  /** What must follow if the expression matches nothing, just before this character. */
  #skip(expression: Expression, at: Position, done = 0): Rest {
    switch (expression.kind) {
      case 'character':
        return this.none
      case 'repeat':
        return done >= expression.min ? this.all : this.#skip(expression.body, at)
      case 'choice':
      case 'sequence': {
        if (expression.shortest > 0) return this.none
        const parts = expression.parts.map((part) => this.#skip(part, at))
        return expression.kind === 'choice' ? this.#or(parts) : this.#and(parts)
      }
      case 'look': {
        const seen = expression.behind
          ? at.behind(expression)
          : this.derive(this.followedBy(expression.body, this.all), at)
        return expression.negate ? this.#not(seen) : seen
      }
    }
  }

  #not(rest: Rest): Rest {
    if (rest === this.all) return this.none
    if (rest === this.none) return this.all
    return rest.kind === 'not' ? rest.inner : this.#intern(`!${rest.id}`, { kind: 'not', inner: rest }, 0)
  }

  /** Multiplied out over `or`, so that equal states look equal. */
  #and(parts: readonly Rest[]): Rest {
    if (parts.includes(this.none)) return this.none
    const index = parts.findIndex((part) => part.kind === 'or')
    const split = parts[index]
    if (split?.kind !== 'or') return this.#join('and', parts, this.all)
    return this.#or(split.parts.map((option) => this.#and(parts.with(index, option))))
  }

  #or(parts: readonly Rest[]): Rest {
    return parts.includes(this.all) ? this.all : this.#join('or', parts, this.none)
  }

  #join(kind: 'and' | 'or', rests: readonly Rest[], neutral: Rest): Rest {
    const kept = rests.filter((rest) => rest !== neutral)
    if (kept.length < 2) return kept[0] ?? neutral
    const parts = [...new Set(kept.flatMap((rest) => (rest.kind === kind ? rest.parts : rest)))]
    if (parts.length === 1) return parts[0] as Rest
    this.#budget.spend(parts.length * 2)
    parts.sort((a, b) => a.id - b.id)
    const shortest = (kind === 'and' ? Math.max : Math.min)(...parts.map((part) => part.shortest))
    return this.#intern(`${kind}${parts.map((part) => part.id)}`, { kind, parts }, shortest)
  }

  #intern(key: string, shape: Shape, shortest: number, endsHere = false): Rest {
    let rest = this.#known.get(key)
    if (!rest) {
      rest = { id: this.#known.size, shortest, endsHere, ...shape }
      this.#known.set(key, rest)
    }
    return rest
  }
}
