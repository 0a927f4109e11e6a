import type { Argv } from 'yargs'
import { github } from './github.js'
import { json } from './json.js'
import { junit } from './junit.js'
import { markdown } from './markdown.js'
import type { Formatter, Report, Surroundings } from './report.js'
import { text } from './text.js'

const FORMATTERS = { text, json, github, junit, markdown } satisfies Record<string, Formatter>

export type Format = keyof typeof FORMATTERS

const FORMATS = Object.keys(FORMATTERS) as Format[]

export function formatOption<Options>(yargs: Argv<Options>): Argv<Options & { format: Format }> {
  return yargs.option('format', {
    choices: FORMATS,
    default: 'text' as Format,
    requiresArg: true,
    describe: 'How to print the findings',
  })
}

/** Read before parsing, so that a script gets its format even from a command line that is refused. */
export function requestedFormat(argv: readonly string[]): Format {
  const asksFor = (format: Format): boolean =>
    argv.some((word, at) => word === `--format=${format}` || (word === '--format' && argv[at + 1] === format))
  return FORMATS.find(asksFor) ?? 'text'
}

export function formatReport(format: Format, report: Report, surroundings: Surroundings): string {
  return FORMATTERS[format](report, surroundings)
}
