import { closest } from '../src/contract/closest.js'

const MOST_LISTED = 20

/** What to say after a name that is not among those known: the one that was probably meant, or else the choice. */
export function suggest(name: string, known: readonly string[]): string {
  const meant = closest(name, known)
  if (meant !== undefined) return `Did you mean ${meant}?`
  const more = known.length > MOST_LISTED ? ` and ${known.length - MOST_LISTED} more` : ''
  return `It has: ${known.toSorted().slice(0, MOST_LISTED).join(', ') || 'none'}${more}.`
}
