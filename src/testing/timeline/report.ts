import { EventsealError } from '../../contract/errors.js'
import { formatDuration } from '../../support/duration.js'
import type { Entry } from '../world/journal.js'
import { type Step, stepsOf } from './steps.js'

/** A timeline that is longer is shown by its two ends. */
export const MAX_SHOWN_STEPS = 40

/** Escapes control characters, so that a key or an error cannot forge a line or steer the terminal. */
function oneLine(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) => JSON.stringify(character).slice(1, -1))
}

export function formatTimeline(steps: readonly Step[]): string {
  const numberWidth = String(steps.length).length
  const subjectWidth = steps.reduce((width, { subject = '' }) => Math.max(width, subject.length), 0)
  const indent = ' '.repeat(numberWidth + subjectWidth + 17)
  const lines = steps.map(({ atMs, subject = '', text, effects, isFault }, index) => {
    const place = `${String(index + 1).padStart(numberWidth + 2)}. ${formatDuration(atMs).padStart(8)}`
    const head = `${place} ${isFault ? '!' : ' '} ${subject.padEnd(subjectWidth)}  ${oneLine(text)}`
    return [head, ...effects.map((effect) => `${indent}  ${oneLine(effect)}`)].join('\n')
  })
  const hidden = lines.length - MAX_SHOWN_STEPS
  if (hidden > 1) lines.splice(MAX_SHOWN_STEPS / 2, hidden, `${indent}... ${hidden} more steps ...`)
  return lines.join('\n')
}

/** Adds to an error the steps that led to it. */
export function explain(error: Error, entries: readonly Entry[]): Error {
  if (!(error instanceof EventsealError)) return error
  return new EventsealError(error.code, `${error.message}\n\n${formatTimeline(stepsOf(entries))}`, {
    cause: error.cause,
  })
}
