import type { ExitCode } from './command.js'
import { createContext } from './context.js'
import { requestedFormat } from './formats/index.js'
import { parse } from './parse.js'
import type { Io } from './terminal.js'

/** Runs one command line. It never throws, and touches the process only through `io`. */
export async function run(argv: readonly string[], io: Io): Promise<ExitCode> {
  const context = createContext(io, requestedFormat(argv))
  try {
    const parsed = await parse(argv)
    if ('command' in parsed) return await parsed.command.run(parsed.args, context)
    context.print(parsed.text)
    return 0
  } catch (error) {
    return context.fail(error)
  }
}
