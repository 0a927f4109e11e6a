import { type Context, createContext, Script } from 'node:vm'

const LIMIT_MS = 400
const script = new Script('task()')
let context: Context | undefined

/**
 * Runs code whose steps cannot be counted, such as a backtracking regular expression. Gives undefined once it has
 * used up its processor time. Time lost to a busy machine is not held against it.
 */
export function interruptible<Result>(task: () => Result): Result | undefined {
  context ??= createContext()
  context.task = task
  for (let timeout = LIMIT_MS; ; timeout *= 2) {
    const before = process.cpuUsage()
    try {
      return script.runInContext(context, { timeout }) as Result
    } catch (error) {
      if ((error as { code?: string }).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error
      if (process.cpuUsage(before).user / 1000 > LIMIT_MS / 2 || timeout > LIMIT_MS * 16) return undefined
    }
  }
}
