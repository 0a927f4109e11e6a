import type { Finding } from '../../src/schema/model.js'
import type { Io, Paint } from '../terminal.js'

export interface Report {
  readonly ok: boolean
  /** With `file` relative to the working folder, or empty where no file is concerned. */
  readonly findings: readonly Finding[]
  readonly summary: string
}

export interface Surroundings extends Pick<Io, 'cwd' | 'env'> {
  readonly paint: Paint
}

export type Formatter = (report: Report, surroundings: Surroundings) => string

export function placeText({ file, line, column }: Finding): string {
  return file && line > 0 ? `${file}:${line}:${column}` : file
}

/** The message's first line says what is wrong. The witness follows it, and then the rest: who breaks, what to do. */
export function linesOf(finding: Finding): [string, ...string[]] {
  const [headline = '', ...rest] = finding.message.split('\n')
  const witness = finding.witness === undefined ? [] : [`Counter-example: ${JSON.stringify(finding.witness)}`]
  return [headline, ...witness, ...rest]
}
