import { randomUUID } from 'node:crypto'
import { setImmediate, setTimeout as wait } from 'node:timers/promises'
import type { Delivery } from '../contract/message.js'

export interface LoopOptions {
  readonly name: string
  /** How often `step` looks for work that nobody announced. */
  readonly pollMs: number
  /** Does one piece of work, and gives the ms until more is due, or nothing if it knows of none. It never rejects. */
  step(): Promise<number | undefined>
}

export interface Loop {
  /** Runs the step again as soon as it can. */
  wake(): void
  /** Waits for the step in hand, and runs no other. */
  stop(): Promise<void>
}

/** What the open transaction is doing: calling a handler, or moving a saga on. */
export type Activity =
  | { readonly consumer: string; readonly delivery: Delivery; readonly attempt: number }
  | { readonly saga: string; readonly key: string; readonly happening: string }

/** All that the runtime knows of time, chance and scheduling. The test kit supplies its own. */
export interface Environment {
  /** Milliseconds since the epoch. */
  now(): number
  /** A globally unique id. */
  newId(): string
  /** Resolves after `ms`, or as soon as `signal` aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>
  /** Runs a step again and again, one at a time, starting soon. */
  loop(options: LoopOptions): Loop
  /** Called inside the transaction, which may yet roll back. */
  observe?(activity: Activity): void
}

let stampedAt = 0
let stamp = ''

/** A version 7 UUID. Ids that sort by time keep an inbox's index writes in a few pages. */
function newId(): string {
  const now = Date.now()
  if (now !== stampedAt) {
    const hex = now.toString(16).padStart(12, '0')
    stampedAt = now
    stamp = `${hex.slice(0, 8)}-${hex.slice(8)}-7`
  }
  return stamp + randomUUID().slice(15)
}

function loop({ pollMs, step }: LoopOptions): Loop {
  let stopped = false
  let woken = false
  let interrupt = (): void => {}

  const pause = (ms: number): Promise<void> =>
    new Promise((resolve) => {
      const timer = setTimeout(resolve, ms)
      interrupt = () => {
        clearTimeout(timer)
        resolve()
      }
    })

  const finished = (async () => {
    // Every round starts from the event loop, so a busy step cannot starve timers and sockets.
    for (await setImmediate(); !stopped; await setImmediate()) {
      woken = false
      const dueInMs = (await step()) ?? pollMs
      if (dueInMs > 0 && !woken && !stopped) await pause(Math.min(dueInMs, pollMs))
    }
  })()

  return {
    wake() {
      woken = true
      interrupt()
    },
    stop() {
      stopped = true
      interrupt()
      return finished
    },
  }
}

export const systemEnvironment: Environment = {
  now: () => Date.now(),
  newId,
  sleep: (ms, signal) => wait(ms, undefined, { signal }).catch(() => {}),
  loop,
}

/** The soonest of several steps' answers. */
export function soonest(...dueInMs: (number | undefined)[]): number | undefined {
  const known = dueInMs.filter((ms) => ms !== undefined)
  return known.length > 0 ? Math.min(...known) : undefined
}
