import { mermaidText } from '../../support/mermaid.js'
import type { Local, Plan, Remote } from './steps.js'

function label(...lines: (string | undefined)[]): string {
  return `"${lines.flatMap((line) => (line ? mermaidText(line) : [])).join('<br/>')}"`
}

function sends(action: Local | Remote): string | undefined {
  return typeof action === 'object' ? `sends ${action.send.name}` : undefined
}

/** Solid arrows lead forward, and dotted ones back through the compensations. */
export function diagram({ name, version, steps, locks }: Plan): string {
  const policies = [...new Set(locks.map(({ whenLocked }) => whenLocked))]
  const lock = policies.length > 0 ? `when locked, ${policies.join(' or ')}` : undefined
  const lines = [`start([${label(version > 1 ? `${name}, version ${version}` : name, lock)}])`]
  let previous = 'start'
  let wayBack = 'compensated'
  for (const [index, { name, kind, action, compensation, timeoutMs }] of steps.entries()) {
    const node = `step${index}`
    const text = label(kind === 'pivot' ? `${name}, the pivot` : name, sends(action))
    lines.push(`${previous} --> ${node}${kind === 'pivot' ? `{{${text}}}` : `[${text}]`}`)
    previous = node
    const refusals = typeof action === 'object' ? action.send.refusals.map((refusal) => refusal.name) : ['refused']
    if (kind !== 'retriable' && refusals.length > 0) lines.push(`${node} -.->|${label(...refusals)}| ${wayBack}`)
    if (compensation) {
      lines.push(`undo${index}[/${label(`undo ${name}`, sends(compensation))}/] -.-> ${wayBack}`)
      wayBack = `undo${index}`
    }
    if (kind !== 'compensatable') lines.push(`${node} -->|${label('retry')}| ${node}`)
    else if (typeof action === 'object' || timeoutMs) lines.push(`${node} -.->|${label('timed out')}| ${wayBack}`)
  }
  lines.push(`${previous} --> completed(["completed"])`)
  if (steps[0]?.kind !== 'retriable') lines.push('compensated(["compensated"])')
  return `flowchart TD\n${lines.map((line) => `  ${line}\n`).join('')}`
}
