import { serviceOf } from '../../operations/parked.js'
import type { Step } from './steps.js'

/** Keeps users' text from being read as Mermaid or HTML, by writing all but plain characters as entities. */
function escapeText(text: string): string {
  return text.replace(/[^\p{L}\p{N} .,()'/_=+!?-]/gu, (character) => `#${character.codePointAt(0)};`)
}

/** A Mermaid sequence diagram, numbered like the timeline. */
export function sequenceDiagram(steps: readonly Step[]): string {
  const services = [
    ...new Set(steps.flatMap(({ sender, subject }) => [sender ?? [], subject ?? []].flat()).map(serviceOf)),
  ]
  const idOf = (name: string): string => `s${services.indexOf(serviceOf(name)) + 1}`
  const lines = steps.flatMap(({ subject, sender, text, effects, isFault }, index) => {
    const title = `${index + 1}. ${escapeText(text)}`
    if (subject === undefined) return `Note over test,s${services.length}: ${title}`.replace(',s0', '')
    const id = idOf(subject)
    if (isFault) return `${id}-x${id}: ${title}`
    const note = effects.length > 0 ? [`Note over ${id}: ${effects.map(escapeText).join('<br/>')}`] : []
    return [`${sender === undefined ? 'test->>' : `${idOf(sender)}-)`}${id}: ${title}`, ...note]
  })
  const participants = services.map((name) => `participant ${idOf(name)} as ${escapeText(name)}`)
  return ['sequenceDiagram', ...['actor test', ...participants, ...lines].map((line) => `  ${line}`)].join('\n')
}
