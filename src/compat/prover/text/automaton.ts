import type { CharSet } from 'refa'
import type { Budget } from '../logic/budget.js'
import { Derivatives, END, type Position, type Rest } from './derivatives.js'
import { anyText, type Expression, type Look, MAX_CODE_POINT, type Pattern, refa } from './expression.js'

export interface State {
  readonly id: number
  readonly rest: Rest
  /** For each look-behind, the matches of it that have begun. */
  readonly behind: readonly Rest[]
  readonly next: Map<number, State>
  accepts?: boolean
}

const SURROGATE_HALVES = [
  { min: 0xd800, max: 0xdbff },
  { min: 0xdc00, max: 0xdfff },
]

/** A deterministic automaton over code points, whose states are built as they are reached. */
export class Automaton {
  readonly start: State
  /** It treats two characters alike if each of these holds both or neither. */
  readonly sets: CharSet[] = []
  readonly pattern: Pattern
  readonly #derivatives: Derivatives
  readonly #looks: Look[] = []
  readonly #states = new Map<string, State>()

  constructor(pattern: Pattern, budget: Budget) {
    const derivatives = new Derivatives(budget)
    this.pattern = pattern
    this.#derivatives = derivatives
    this.#collect(pattern.expression)
    if (!pattern.unicode) this.sets.push(refa().CharSet.fromRange(MAX_CODE_POINT, { min: 0, max: 0xffff }))
    const watch = (body: Expression): Rest =>
      derivatives.followedBy(anyText(), derivatives.followedBy(body, derivatives.here))
    const behind = this.#looks.map((look) => watch(look.body))
    this.start = this.#state(derivatives.followedBy(pattern.expression, derivatives.all), behind)
  }

  /** It reads UTF-16 units and tells some characters beyond U+FFFF from others, which `sets` does not show. */
  get splitsPairs(): boolean {
    const splits = (set: CharSet): boolean =>
      SURROGATE_HALVES.some((r) => !set.isSupersetOf(r) && !set.isDisjointWith(r))
    return !this.pattern.unicode && this.sets.some(splits)
  }

  step(state: State, point: number): State {
    let next = state.next.get(point)
    if (next) return next
    if (point > 0xffff && !this.pattern.unicode) {
      const pair = String.fromCodePoint(point)
      next = this.step(this.step(state, pair.charCodeAt(0)), pair.charCodeAt(1))
    } else {
      const at = this.#position(state, point)
      const advance = (rest: Rest): Rest => this.#derivatives.derive(rest, at)
      next = this.#state(advance(state.rest), state.behind.map(advance))
    }
    state.next.set(point, next)
    return next
  }

  accepts(state: State): boolean {
    state.accepts ??= this.#derivatives.derive(state.rest, this.#position(state, END)).kind === 'all'
    return state.accepts
  }

  test(text: string): boolean {
    let state = this.start
    for (const character of text) {
      if (state.rest.kind === 'all' || state.rest.kind === 'none') break
      state = this.step(state, character.codePointAt(0) as number)
    }
    return this.accepts(state)
  }

  #position(state: State, character: number): Position {
    const at: Position = {
      character,
      behind: (look) => this.#derivatives.derive(state.behind[this.#looks.indexOf(look)] as Rest, at, true),
    }
    return at
  }

  #state(rest: Rest, behind: readonly Rest[]): State {
    const key = rest.kind === 'all' || rest.kind === 'none' ? rest.kind : `${rest.id} ${behind.map(({ id }) => id)}`
    const state = this.#states.get(key) ?? { id: this.#states.size, rest, behind, next: new Map() }
    this.#states.set(key, state)
    return state
  }

  #collect(expression: Expression): void {
    if (expression.kind === 'character') this.sets.push(expression.set)
    else if ('parts' in expression) for (const part of expression.parts) this.#collect(part)
    else this.#collect(expression.body)
    if (expression.kind === 'look' && expression.behind) this.#looks.push(expression)
  }
}
