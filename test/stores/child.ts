import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { onTestFinished } from 'vitest'

/** Runs a role of child-main.ts in a process of its own, and resolves once that says it is ready. */
export async function startChild(role: string, { url, name }, ...rest: string[]) {
  const main = fileURLToPath(new URL('./child-main.ts', import.meta.url))
  const child = spawn(process.execPath, ['--import', 'tsx', main, role, url, name, ...rest], {
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  })
  const exited = once(child, 'exit')
  onTestFinished(async () => {
    child.kill('SIGKILL')
    await exited
  })
  const said = []
  child.on('message', (message) => said.push(message))
  await Promise.race([once(child, 'message'), exited.then(() => Promise.reject(new Error(`${role} exited`)))])
  return { child, said, exited }
}
