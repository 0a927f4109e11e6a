import { readFileSync } from 'node:fs'

// These read Linux's /proc. They give NaN on another system, and for a server that the run did not start.

const MICROS_PER_TICK = 10_000

function read(pid: number | undefined, file: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8')
  } catch {
    return undefined
  }
}

/** The CPU time of a process and its children, whether they are running or have ended. */
export function cpuMicros(pid: number | undefined): number {
  const fields = read(pid, 'stat')?.split(') ')[1]?.split(' ')
  if (!fields) return Number.NaN
  const own = fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks) * MICROS_PER_TICK, 0)
  const children = read(pid, `task/${pid}/children`)?.match(/\d+/g) ?? []
  return children.reduce((sum, child) => sum + (cpuMicros(Number(child)) || 0), own)
}

/** The most memory that a process has had resident. */
export function peakMegabytes(pid: number | undefined): number {
  return (Number(read(pid, 'status')?.match(/VmHWM:\s+(\d+)/)?.[1]) * 1024) / 1e6
}
