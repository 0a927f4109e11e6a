import { setTimeout as sleep } from 'node:timers/promises'
import type { Servers } from './site.js'
import { cpuMicros, peakMegabytes } from './usage.js'

export interface Pace {
  readonly perSecond: number
  /** CPU microseconds for each item. */
  readonly cpu: { contender: number; postgres: number; broker: number }
  readonly peakMb: number
}

export interface Faults {
  readonly lost: number
  /** Items that came twice, or after a later one of their key. */
  readonly misordered: number
}

export interface Run extends Pace, Faults {
  readonly count: number
}

const WARM_UP_SHARE = 0.25
/** Each look takes CPU from the contender, so looks are rare until the goal is near. */
const POLL_MS = { least: 10, most: 100 }
const START_LIMIT_MS = 60_000
const STALL_LIMIT_MS = 5000

/**
 * Watches `progress` climb to `count`. The first quarter is warm-up, and the rest is timed. If progress stops short,
 * the timing ends where it stopped, and the caller's check finds what is missing.
 */
export async function pace(
  count: number,
  progress: () => Promise<number>,
  pid: number | undefined,
  { postgres, broker }: Partial<Servers>,
): Promise<Pace> {
  const pids = [pid, postgres?.pid, broker?.pid]
  let last = { done: 0, at: performance.now() }
  let msEach = 0
  const reach = async (goal: number): Promise<number[]> => {
    while (last.done < goal && performance.now() - last.at < (last.done === 0 ? START_LIMIT_MS : STALL_LIMIT_MS)) {
      await sleep(Math.min(POLL_MS.most, Math.max(POLL_MS.least, ((goal - last.done) * msEach) / 2)))
      const done = await progress()
      if (done <= last.done) continue
      if (last.done > 0) msEach = (performance.now() - last.at) / (done - last.done)
      last = { done, at: performance.now() }
    }
    return pids.map(cpuMicros)
  }
  const cpuBefore = await reach(count * WARM_UP_SHARE)
  const warm = last
  const cpuAfter = await reach(count)
  const timed = last.done - warm.done
  if (timed === 0)
    throw new Error(`Nothing was left to time after the warm-up, which ended at ${warm.done} of ${count}`)
  const each = (index: number): number => (Number(cpuAfter[index]) - Number(cpuBefore[index])) / timed
  return {
    perSecond: (timed * 1000) / (last.at - warm.at),
    cpu: { contender: each(0), postgres: each(1), broker: each(2) },
    peakMb: peakMegabytes(pid),
  }
}
