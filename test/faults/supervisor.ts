import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { onTestFinished } from 'vitest'

const root = fileURLToPath(new URL('../..', import.meta.url))

/**
 * Keeps a TypeScript program running until the test ends: after a SIGKILL it is started again. Any other end is a crash,
 * which `check` throws. `argsFor` gets the number of earlier starts.
 */
export function supervise(script: URL, argsFor: (starts: number) => string[], env = {}) {
  let child
  let starts = 0
  let stopping = false
  let crash
  let isUp = false
  let output = ''

  const start = () => {
    isUp = false
    child = spawn(process.execPath, ['--import', 'tsx', fileURLToPath(script), ...argsFor(starts++)], {
      cwd: root,
      env: { ...process.env, ...env },
      stdio: ['pipe', 'pipe', 'pipe'],
    })
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (text) => {
        output = (output + text).slice(-4000)
      })
    }
    child.stdout.once('data', () => {
      isUp = true
    })
    child.once('exit', (code, signal) => {
      if (stopping) return
      if (signal === 'SIGKILL') start()
      else crash = new Error(`${script.pathname} ended with ${signal ?? code}:\n${output}`)
    })
  }

  const stop = async (signal = 'SIGKILL') => {
    stopping = true
    if (child.exitCode !== null || child.signalCode !== null) return child.exitCode
    const exited = once(child, 'exit')
    child.kill(signal)
    return (await exited)[0]
  }

  start()
  onTestFinished(async () => void (await stop()))
  return {
    /** True once the program has printed something since it was last started. */
    get isUp() {
      return isUp
    },
    get output() {
      return output
    },
    signal: (signal) => child.kill(signal),
    /** Ends it for good, and gives its exit code. */
    stop,
    check() {
      if (crash) throw crash
    },
  }
}
