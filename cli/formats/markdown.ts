import type { Finding } from '../../src/schema/model.js'
import { printable } from '../terminal.js'
import { type Formatter, placeText } from './report.js'

const SECTIONS = [
  ['error', 'Errors'],
  ['warning', 'Warnings'],
  ['info', 'Changes that pass'],
] as const

/** A comment for a pull request. */
export const markdown: Formatter = ({ ok, findings, summary }) => {
  const blocks = [`### eventseal: ${ok ? 'passed' : 'failed'}`, prose(summary)]
  for (const [severity, title] of SECTIONS) {
    const items = findings.filter((finding) => finding.severity === severity).map(item)
    if (items.length > 0) blocks.push(`#### ${title}`, items.join('\n'))
  }
  return `${blocks.filter(Boolean).join('\n\n')}\n`
}

function item(finding: Finding): string {
  const [headline = '', ...rest] = finding.message.split('\n')
  const place = placeText(finding)
  const details = rest.map(prose)
  if (finding.witness !== undefined) details.unshift(`Counter-example: ${code(JSON.stringify(finding.witness))}`)
  return [
    `- **${prose(finding.rule)}**${place && ` at ${code(place)}`}: ${prose(headline)}`,
    ...details.map((detail) => `  - ${detail}`),
  ].join('\n')
}

/** Text from a contract makes no markup, link or mention. A command in backticks stays code. */
function prose(text: string): string {
  const escaped = (part: string): string =>
    printable(part)
      .replace(/[\\`*_[\]<>|~&!$#]|:(?=\/\/)|(?<=www)\./g, '\\$&')
      .replaceAll('@', '@&#8203;')
  return text
    .split(/`([^`]+)`/)
    .map((part, at) => (at % 2 === 1 ? code(part) : escaped(part)))
    .join('')
}

function code(text: string): string {
  const longestRun = (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0)
  const fence = '`'.repeat(longestRun + 1)
  const padding = longestRun > 0 ? ' ' : ''
  return `${fence}${padding}${printable(text)}${padding}${fence}`
}
