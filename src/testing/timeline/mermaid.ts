import { serviceOf } from '../../operations/parked.js'
import { mermaidText } from '../../support/mermaid.js'
import type { Step } from './steps.js'

/** A Mermaid sequence diagram, numbered like the timeline. */
export function sequenceDiagram(steps: readonly Step[]): string {
  const services = [
    ...new Set(steps.flatMap(({ sender, subject }) => [sender ?? [], subject ?? []].flat()).map(serviceOf)),
  ]
  const idOf = (name: string): string => `s${services.indexOf(serviceOf(name)) + 1}`
  const lines = steps.flatMap(({ subject, sender, text, effects, isFault }, index) => {
    const title = `${index + 1}. ${mermaidText(text)}`
    if (subject === undefined) return `Note over test,s${services.length}: ${title}`.replace(',s0', '')
    const id = idOf(subject)
    if (isFault) return `${id}-x${id}: ${title}`
    const note = effects.length > 0 ? [`Note over ${id}: ${effects.map(mermaidText).join('<br/>')}`] : []
    return [`${sender === undefined ? 'test->>' : `${idOf(sender)}-)`}${id}: ${title}`, ...note]
  })
  const participants = services.map((name) => `participant ${idOf(name)} as ${mermaidText(name)}`)
  return ['sequenceDiagram', ...['actor test', ...participants, ...lines].map((line) => `  ${line}`)].join('\n')
}
