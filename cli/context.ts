import { isAbsolute, relative, resolve, sep } from 'node:path'
import type { Finding } from '../src/schema/model.js'
import type { ExitCode } from './command.js'
import { type Format, formatReport } from './formats/index.js'
import { type Io, isTerminal, type Output, paintFor, printable } from './terminal.js'

/** What a command uses to find files and to speak. */
export interface Context extends Io {
  /** A path that the user typed, made absolute. */
  resolve(path: string): string
  /** An absolute path as the user would type it. */
  display(path: string): string
  /** Writes a line to standard output. */
  print(line: string): void
  /** Writes a line to standard error. */
  log(line: string): void
  /** Shows what is going on, on a terminal only, until the next output. */
  progress(text: string): void
  /** Prints findings and a closing line in the chosen `--format`. Gives 1 if any finding is an error. */
  report(findings: readonly Finding[], summary: string): ExitCode
  /** Says why the command could not run: on standard error, or on standard output in a format for machines. */
  fail(error: unknown): ExitCode
}

export function createContext(io: Io, format: Format): Context {
  let showsProgress = false
  const write = (output: Output, text: string): void => {
    if (showsProgress) io.stderr.write('\r\u001b[K')
    showsProgress = false
    if (text) output.write(text)
  }
  const display = (path: string): string => {
    const near = (isAbsolute(path) ? relative(io.cwd, path) || '.' : path).replaceAll(sep, '/')
    return near.startsWith('../../') ? path : near
  }
  const show = (output: Output, findings: readonly Finding[], summary: string, ok: boolean): void => {
    const shown = findings.map((finding) => ({
      ...finding,
      file: display(finding.file),
      message: finding.message.replaceAll(`${io.cwd}${sep}`, io.cwd === sep ? '$&' : ''),
    }))
    write(output, formatReport(format, { ok, findings: shown, summary }, { ...io, paint: paintFor(output, io.env) }))
  }
  return {
    ...io,
    resolve: (path) => resolve(io.cwd, path),
    display,
    print: (line) => write(io.stdout, `${line}\n`),
    log: (line) => write(io.stderr, `${line}\n`),
    progress(text) {
      if (!isTerminal(io.stderr, io.env)) return
      write(io.stderr, `${printable(text)}…`)
      showsProgress = true
    },
    report(findings, summary) {
      const ok = findings.every((finding) => finding.severity !== 'error')
      show(io.stdout, findings, summary, ok)
      return ok ? 0 : 1
    },
    fail(error) {
      show(format === 'text' ? io.stderr : io.stdout, findingsOf(error), '', false)
      return 2
    },
  }
}

function findingsOf(error: unknown): readonly Finding[] {
  const { findings, code, message, stack } = Object(error) as Partial<Error> & { findings?: Finding[]; code?: unknown }
  if (findings?.length) return findings
  // Our own errors and the system's carry a code. Anything else is a bug, and its stack belongs in the report of it.
  const expected = typeof code === 'string'
  return [
    {
      rule: expected ? code.toLowerCase().replaceAll('_', '-') : 'internal-error',
      severity: 'error',
      event: null,
      pointer: '',
      file: '',
      line: 0,
      column: 0,
      message: (expected ? message : stack) ?? String(error),
    },
  ]
}
