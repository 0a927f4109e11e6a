import type { Json } from '../../../contract/json.js'
import { Automaton } from '../text/automaton.js'
import { anyOfWords } from '../text/expression.js'
import { findWord, type Requirement, TooManyStates } from '../text/find-word.js'
import { type Fact, sizesOf } from './facts.js'
import { EMPTY, found, type Outcome, tooLarge, unknown } from './outcome.js'
import type { Solver } from './solver.js'

const MAX_LENGTH = 2 ** 25
const RETRIES = 8

export function solveString(solver: Solver, facts: readonly Fact[], fits: (value: Json) => boolean): Outcome {
  const { budget } = solver.terms
  const { min, max } = sizesOf(facts)
  if (min > max) return EMPTY
  const languages = facts.flatMap(({ atom, truth }) => (atom.kind === 'matches' ? [{ ...atom, truth }] : []))
  const excluded = facts.flatMap(({ atom }) => (atom.kind === 'values' ? [atom.values] : []))
  const isExcluded = (word: string): boolean => excluded.some((values) => values.has(word))

  const candidates = languages.flatMap(({ language, truth }) => (truth ? language.examples : []))
  if (candidates.length === 0 && min <= MAX_LENGTH && max > 0) {
    let index = 0
    while (isExcluded(plainWord(index, min))) index++
    budget.spend(index)
    candidates.push(plainWord(index, min))
  }
  const plain = candidates.find(fits)
  if (plain !== undefined) return found(plain)

  // `wide` takes in every string that could fit, so finding none is a proof. `narrow` takes in only those that do.
  const search = (reading: 'wide' | 'narrow', least: number, avoided: string[]): string | undefined => {
    const requirements: Requirement[] = languages.map(({ language, truth }) => ({
      automaton: language.automaton(truth === (reading === 'wide') ? 'upper' : 'lower'),
      accepted: truth,
    }))
    if (avoided.length > 0)
      requirements.push({ automaton: new Automaton(anyOfWords(avoided), budget), accepted: false })
    return findWord(requirements, least, max, budget)
  }
  try {
    if (min > 0 && search('wide', 0, []) === undefined) return EMPTY
    if (min > MAX_LENGTH) return tooLarge(min, 'characters')
    const avoided: string[] = []
    for (let attempt = 0; attempt < RETRIES; attempt++) {
      const word = search('wide', min, avoided)
      if (word === undefined) return EMPTY
      if (fits(word)) return found(word)
      if (isExcluded(word)) avoided.push(...excluded.flatMap((values) => [...values] as string[]))
      else avoided.push(word)
      const sure = languages.some(({ language }) => language.doubt()) ? search('narrow', min, avoided) : undefined
      if (sure !== undefined && fits(sure)) return found(sure)
    }
  } catch (error) {
    if (!(error instanceof TooManyStates)) throw error
  }
  // One letter repeated fits most back-references at some length.
  const repeats = min > MAX_LENGTH ? [] : Array.from({ length: RETRIES }, (_, more) => plainWord(0, min + more))
  const repeat = repeats.find(fits)
  if (repeat !== undefined) return found(repeat)
  const doubt = languages.map(({ language }) => language.doubt()).find(Boolean)
  return unknown(
    doubt ?? `${languages.map(({ language }) => language.name).join(' with ')} needs too large an automaton`,
  )
}

/** a, b, ... z, aa, ab, ... padded to the length. */
export function plainWord(index: number, length: number): string {
  let word = ''
  for (let rest = index; rest >= 0; rest = Math.floor(rest / 26) - 1)
    word = String.fromCharCode(97 + (rest % 26)) + word
  return word.padStart(length, 'a')
}
