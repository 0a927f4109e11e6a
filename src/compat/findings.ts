import { counted } from '../contract/counted.js'
import type { Finding, Place } from '../schema/model.js'

/** A finding about a whole file or event, not one field. */
export function findingAt(
  at: Place | string,
  severity: Finding['severity'],
  rule: string,
  message: string,
  event: string | null = null,
): Finding {
  const place = typeof at === 'string' ? { file: at, line: 1, column: 1 } : at
  return { rule, severity, event, pointer: '', ...place, message }
}

export function isError(finding: Finding): boolean {
  return finding.severity === 'error'
}

/** Up to a few items in a sentence, and how many more there are. */
export function listed(items: readonly string[]): string {
  return items.length > 6 ? `${items.slice(0, 5).join(', ')} and ${items.length - 5} more` : items.join(', ')
}

/** Text from a contract, quoted and short enough for a message. */
export function quoted(value: unknown): string {
  const text = JSON.stringify(value)
  return text.length > 120 ? `${text.slice(0, 119)}…` : text
}

/** Lines give a message its structure, so a line break in a field's name or a title must not make one. */
export function oneLine(text: string): string {
  return text.replaceAll('\n', '\\n')
}

/** One argument of a command that a message offers for pasting into a shell. */
export function shellWord(text: string): string {
  return /^[\w./=-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`
}

export function tally(findings: readonly Finding[]): string {
  const count = (severity: Finding['severity']): number => findings.filter((one) => one.severity === severity).length
  const warnings = count('warning') > 0 ? `, ${counted(count('warning'), 'warning')}` : ''
  return `${count('error') > 0 ? counted(count('error'), 'error') : 'no errors'}${warnings}`
}
