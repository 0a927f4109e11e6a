import type { CharSet } from 'refa'
import type { Budget } from '../logic/budget.js'
import type { Automaton, State } from './automaton.js'
import { MAX_CODE_POINT, refa } from './expression.js'

export interface Requirement {
  readonly automaton: Automaton
  /** Whether it has to accept the string, or to refuse it. */
  readonly accepted: boolean
}

export class TooManyStates extends Error {}

const MAX_VISITS = 60_000
const READABLE = [...'abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-_.:/@+!#$%&*,;=?~ '].map(
  (character) => character.charCodeAt(0),
)

interface Visit {
  readonly states: readonly State[]
  readonly length: number
  readonly last: string
  readonly from: Visit | undefined
}

/**
 * A shortest string of `min` to `max` code points that meets every requirement, or undefined if there is none: an A*
 * search of the automata's product.
 *
 * @throws {TooManyStates}
 */
export function findWord(
  requirements: readonly Requirement[],
  min: number,
  max: number,
  budget: Budget,
): string | undefined {
  const alphabet = alphabetOf(requirements.flatMap(({ automaton }) => automaton.sets))
  const shortestAt = new Map<string, number>()
  /** Visits by the least length that a string through them can have. */
  const waiting = new Map<number, Visit[]>()

  const remaining = (states: readonly State[]): number =>
    requirements.reduce((most, { automaton, accepted }, index) => {
      const { rest } = states[index] as State
      if (!accepted) return rest.kind === 'all' ? Number.POSITIVE_INFINITY : most
      return Math.max(most, automaton.pattern.unicode ? rest.shortest : Math.ceil(rest.shortest / 2))
    }, 0)
  const offer = (visit: Visit): void => {
    const estimate = Math.max(min, visit.length + remaining(visit.states))
    if (estimate > max || !Number.isFinite(estimate)) return
    const key = `${visit.states.map((state) => state.id)} ${Math.min(visit.length, min)}`
    if ((shortestAt.get(key) ?? Number.POSITIVE_INFINITY) <= visit.length) return
    if (shortestAt.set(key, visit.length).size > MAX_VISITS) throw new TooManyStates()
    const peers = waiting.get(estimate)
    if (peers) peers.push(visit)
    else waiting.set(estimate, [visit])
  }

  offer({ states: requirements.map(({ automaton }) => automaton.start), length: 0, last: '', from: undefined })
  while (waiting.size > 0) {
    const estimate = Math.min(...waiting.keys())
    const visit = waiting.get(estimate)?.pop()
    if (!visit) {
      waiting.delete(estimate)
      continue
    }
    const { states, length } = visit
    const isMet = ({ automaton, accepted }: Requirement, i: number): boolean =>
      automaton.accepts(states[i] as State) === accepted
    if (length >= min && requirements.every(isMet)) return spell(visit)
    budget.spend(alphabet.length * 2)
    // Taken last in, first out, so the most readable character goes in last.
    for (const point of alphabet.toReversed()) {
      const next = requirements.map(({ automaton }, index) => automaton.step(states[index] as State, point))
      const last = String.fromCodePoint(point)
      offer({ states: next, length: length + 1, last, from: visit })
      // A character that changes no state makes up a great length in one move.
      const gap = min - length - remaining(next)
      if (gap > 64 && next.every((state, index) => state === states[index])) {
        offer({ states: next, length: length + gap, last: last.repeat(gap), from: visit })
      }
    }
  }
  return undefined
}

function spell(end: Visit): string {
  const pieces: string[] = []
  for (let visit: Visit | undefined = end; visit; visit = visit.from) pieces.push(visit.last)
  return pieces.reverse().join('')
}

/** One character for each class of characters that the sets tell apart, most readable first. */
function alphabetOf(sets: readonly CharSet[]): number[] {
  const { CharBase, CharSet } = refa()
  const rank = (point: number): number => (READABLE.includes(point) ? READABLE.indexOf(point) : READABLE.length + point)
  const classes = new CharBase([...sets, CharSet.all(MAX_CODE_POINT)]).sets
  return classes.map((set) => readableIn(set)[0] as number).sort((a, b) => rank(a) - rank(b))
}

/** Some characters of a set that is not empty, most readable first. */
export function readableIn(set: CharSet): number[] {
  const readable = READABLE.filter((point) => set.has(point))
  if (readable.length > 0) return readable
  const whole = set.without({ min: 0xd800, max: 0xdfff })
  return [refa().Words.pickMostReadableCharacter(whole.isEmpty ? set : whole) as number]
}
