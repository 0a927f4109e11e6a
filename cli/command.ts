import type { ArgumentsCamelCase, Argv } from 'yargs'
import type { Context } from './context.js'

/** 0: fine. 1: a finding of severity `error`. 2: the command could not run. */
export type ExitCode = 0 | 1 | 2

export interface Command<Options = unknown> {
  /** As yargs writes it: `check [contract]`. */
  readonly usage: string
  readonly summary: string
  /** Each a whole command line and what it does. */
  readonly examples: readonly [Example, ...Example[]]
  options(yargs: Argv): Argv<Options>
  /** Imports what it needs from src when it runs, so that no command pays for another's start-up. */
  run(args: ArgumentsCamelCase<Options>, context: Context): Promise<ExitCode>
}

type Example = [commandLine: string, purpose: string]

export function defineCommand<Options>(command: Command<Options>): Command {
  return command as Command
}
