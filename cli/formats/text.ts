import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import type { Finding } from '../../src/schema/model.js'
import { type Paint, printable } from '../terminal.js'
import { type Formatter, linesOf, placeText } from './report.js'

const COLOURS = { error: 'red', warning: 'yellow', info: 'green' } as const
const EXCERPT_WIDTH = 100

export const text: Formatter = ({ ok, findings, summary }, { cwd, paint }) => {
  const sources = new Map<string, string[]>()
  const sourceLine = ({ file, line }: Finding): string | undefined => {
    if (!sources.has(file)) sources.set(file, readLines(resolve(cwd, file)))
    return sources.get(file)?.[line - 1]
  }
  const blocks = findings.map((finding) => {
    const [headline, ...rest] = linesOf(finding).map(printable)
    const place = printable(placeText(finding))
    const label = paint(COLOURS[finding.severity], `${finding.severity} ${finding.rule}:`)
    const head = `${paint('bold', `${place || 'eventseal'}:`)} ${label} ${headline}`
    const source = finding.severity === 'error' && finding.line > 0 ? sourceLine(finding) : undefined
    const body = [...(source ? excerpt(source, finding, paint) : []), ...rest]
    return [head, ...body.map((line) => `  ${line}`), ...(body.length > 0 && place ? [''] : [])].join('\n')
  })
  if (summary) blocks.push(paint(ok ? 'green' : 'red', printable(summary)))
  return blocks.map((block) => `${block}\n`).join('')
}

/** The line with a caret under the column. Of a long line, such as minified JSON, only the part around it. */
function excerpt(source: string, { line, column }: Finding, paint: Paint): string[] {
  const start = column > EXCERPT_WIDTH ? column - EXCERPT_WIDTH / 2 : 0
  const shown = (part: string): string => printable(part.replaceAll('\t', ' '))
  const indent = ' '.repeat(shown(source.slice(start, Math.max(start, column - 1))).length)
  return [
    `${paint('dim', `${line} |`)} ${shown(source.slice(start, start + EXCERPT_WIDTH))}`,
    `${paint('dim', `${' '.repeat(String(line).length)} |`)} ${indent}${paint('red', '^')}`,
  ]
}

function readLines(file: string): string[] {
  try {
    return new TextDecoder().decode(readFileSync(file)).split(/\r?\n/)
  } catch {
    // A finding may concern a file that is gone, or one in another revision.
    return []
  }
}
