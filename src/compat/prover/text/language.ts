import { compilePattern } from '../../../contract/values.js'
import { interruptible } from '../../../schema/interruptible.js'
import { type Budget, GaveUp } from '../logic/budget.js'
import { Automaton } from './automaton.js'
import { type Estimate, parsePattern } from './expression.js'

/** A set of strings: those of a pattern or a format. */
export interface Language {
  /** Names it to the user. Languages of the same name are the same. */
  readonly name: string
  readonly examples: readonly string[]
  test(text: string): boolean
  /** Accepts at least its strings, or at most. The two are the same unless there is a `doubt`. */
  automaton(estimate: Estimate): Automaton
  /** Why the automata are not exact, if they are not. */
  doubt(): string | undefined
}

export const ESTIMATES_OF_ANYTHING = { upper: /(?:)/u, lower: /(?!)/u }

export function automataOf(regexes: Record<Estimate, RegExp>, budget: Budget): Language['automaton'] {
  const built: Partial<Record<Estimate, Automaton>> = {}
  return (estimate) => {
    const other = built.upper ?? built.lower
    if (other && regexes.upper === regexes.lower && !other.pattern.approximate) return other
    built[estimate] ??= new Automaton(parsePattern(regexes[estimate], estimate), budget)
    return built[estimate]
  }
}

/** @throws {SyntaxError} if the source is no regular expression. */
export function patternLanguage(source: string, budget: Budget): Language {
  const regex = compilePattern(source)
  const name = `the pattern ${JSON.stringify(source)}`
  let analysis: { automaton: Language['automaton']; doubt?: string } | undefined

  const analyse = (): NonNullable<typeof analysis> => {
    const automaton = automataOf({ upper: regex, lower: regex }, budget)
    try {
      const { pattern, splitsPairs } = automaton('upper')
      if (!splitsPairs)
        return pattern.approximate ? { automaton, doubt: `${name} has a back-reference` } : { automaton }
    } catch {
      // Syntax that this Node knows and refa does not: such a pattern can still be run.
    }
    return { automaton: automataOf(ESTIMATES_OF_ANYTHING, budget), doubt: `${name} cannot be made into an automaton` }
  }
  const analysed = (): NonNullable<typeof analysis> => {
    analysis ??= analyse()
    return analysis
  }

  return {
    name,
    examples: [],
    automaton: (estimate) => analysed().automaton(estimate),
    doubt: () => analysed().doubt,
    test(text: string): boolean {
      budget.spend(text.length >> 5)
      const { automaton, doubt } = analysed()
      const mayMatch = automaton('upper').test(text)
      if (!doubt || !mayMatch) return mayMatch
      budget.spend(2000)
      const matches = interruptible(() => regex.test(text))
      if (matches === undefined) throw new GaveUp(`${name} backtracks too much to be run`)
      return matches
    },
  }
}
