import { fork } from 'node:child_process'
import { once } from 'node:events'
import { pathToFileURL } from 'node:url'
import { root } from '../harness.js'
import type { Defer } from './scope.js'

export interface Worker {
  readonly pid: number | undefined
  /** Calls one of the contender's methods. One call at a time. */
  call<Result = void>(method: string, ...args: unknown[]): Promise<Result>
}

/**
 * Runs a module under bench/ in a fresh process. That is plain Node, with no TypeScript loader to add to its memory,
 * so `eventseal` is the built package there. With BENCH_PROFILE set, each leaves a CPU profile in that folder.
 */
export async function startWorker(defer: Defer, module: string, settings: object): Promise<Worker> {
  const profiles = process.env.BENCH_PROFILE
  const args = [pathToFileURL(`${root}bench/${module}`).href, JSON.stringify(settings)]
  const child = fork(`${root}bench/runtime/workers/main.js`, args, {
    execArgv: profiles ? ['--cpu-prof', `--cpu-prof-dir=${profiles}`] : [],
    stdio: ['ignore', 2, 2, 'ipc'],
  })
  const exited = once(child, 'exit')
  defer(() => {
    if (child.connected) child.disconnect()
    return exited
  })
  const answer = async <Result>(): Promise<Result> => {
    const [message] = await Promise.race([once(child, 'message'), exited.then(() => [])])
    if (!message) throw new Error(`The process of ${module} ended`)
    return message.result
  }
  await answer()
  return {
    pid: child.pid,
    call(...request) {
      child.send(request)
      return answer()
    },
  }
}
