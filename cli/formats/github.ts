import { relative, resolve, sep } from 'node:path'
import { printable } from '../terminal.js'
import { type Formatter, linesOf } from './report.js'

const COMMANDS = { error: 'error', warning: 'warning', info: 'notice' } as const

/** Workflow commands, which GitHub shows on the lines of a pull request. */
export const github: Formatter = ({ findings, summary }, { cwd, env }) => {
  const lines = findings.map((finding) => {
    // GitHub reads a path from the repository's root, whichever folder the step runs in.
    const file = relative(env.GITHUB_WORKSPACE ?? cwd, resolve(cwd, finding.file)).replaceAll(sep, '/')
    const properties = [
      ...(finding.file ? [`file=${property(file)}`] : []),
      ...(finding.line > 0 ? [`line=${finding.line}`, `col=${finding.column}`] : []),
      `title=${property(finding.rule)}`,
    ]
    return `::${COMMANDS[finding.severity]} ${properties.join(',')}::${linesOf(finding).map(data).join('%0A')}`
  })
  if (summary) lines.push(printable(summary))
  return lines.map((line) => `${line}\n`).join('')
}

function data(text: string): string {
  return printable(text).replaceAll('%', '%25')
}

function property(text: string): string {
  return data(text).replaceAll(':', '%3A').replaceAll(',', '%2C')
}
