import { createRequire } from 'node:module'
import yargs, { type ArgumentsCamelCase, type Argv } from 'yargs'
import { closest } from '../src/contract/closest.js'
import { EventsealError } from '../src/contract/errors.js'
import type { Command } from './command.js'
import { commands } from './commands/index.js'

/** A command to run, or the text that was asked for: help, the version or completions. */
export type Parsed = { command: Command; args: ArgumentsCamelCase } | { text: string }

/**
 * Reads a command line and runs nothing.
 *
 * @throws {EventsealError} with the code USAGE, if it is not a valid one.
 */
export async function parse(argv: readonly string[]): Promise<Parsed> {
  const parser = yargs()
    .scriptName('eventseal')
    .usage('Event contracts: a gate that proves compatibility, typed clients, an outbox and an inbox.\n\n$0 <command>')
    .locale('en')
    .parserConfiguration({ 'dot-notation': false, 'parse-positional-numbers': false })
    .option('lenient', { type: 'boolean', describe: 'Warn of a keyword that looks misspelt, and go on' })
    .version(createRequire(import.meta.url)('eventseal/package.json').version)
    .alias('help', 'h')
    .strict()
    .recommendCommands()
    .demandCommand(1, 'Name a command.')
    .epilogue('Exit codes: 0 fine, 1 a finding of severity error, 2 the command could not run.')
    .wrap(100)
    .fail((message, error) => {
      throw usageError(message ?? error.message, argv, parser)
    })
  for (const command of commands) {
    parser.command(
      command.usage,
      command.summary,
      (inner) => command.options(inner).example([...command.examples]),
      (args) => {
        throw new Chosen(command, singleValued(args, parser))
      },
    )
  }
  parser.completion('completion', 'Print a completion script for bash or zsh')
  let text = ''
  try {
    await parser.parseAsync([...argv], {}, (_error, _args, output) => {
      text = output
    })
  } catch (thrown) {
    if (thrown instanceof Chosen) return thrown
    throw thrown
  }
  return { text }
}

/** Thrown to leave yargs, which otherwise lays out a command's whole help after its handler, in case that fails. */
class Chosen {
  readonly command: Command
  readonly args: ArgumentsCamelCase

  constructor(command: Command, args: ArgumentsCamelCase) {
    this.command = command
    this.args = args
  }
}

/** The options of the command in hand. yargs has had this accessor for years, but its types leave it out. */
function optionsOf(parser: Argv): { key: Record<string, unknown>; array: string[] } {
  return (parser as Argv & { getOptions(): ReturnType<typeof optionsOf> }).getOptions()
}

/** yargs turns an option given twice into an array, which no command expects. */
function singleValued(args: ArgumentsCamelCase, parser: Argv): ArgumentsCamelCase {
  const { key, array } = optionsOf(parser)
  const repeated = Object.keys(key).find((name) => Array.isArray(args[name]) && !array.includes(name))
  if (repeated) throw new EventsealError('USAGE', `--${repeated} is given more than once.`)
  return args
}

function usageError(message: string, argv: readonly string[], parser: Argv): EventsealError {
  const command = commands.map(({ usage }) => usage.split(' ')[0]).find((name) => name === argv[0])
  const unknown = /^Unknown arguments?: ([^,]+)/.exec(message)?.[1]
  const meant = unknown && closest(unknown, Object.keys(optionsOf(parser).key))
  const lines = [
    message.startsWith('Did you mean') ? `Unknown command: ${argv[0]}. ${message}` : message,
    meant && `Did you mean --${meant}?`,
    `See \`eventseal ${command ? `${command} ` : ''}--help\`.`,
  ]
  return new EventsealError('USAGE', lines.filter(Boolean).join('\n'))
}
