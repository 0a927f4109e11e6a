import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

/** One table of a suite's report. */
export interface Table {
  title: string
  /** How it was measured, and anything that was skipped. */
  method: string
  columns: string[]
  rows: (string | number)[][]
  /** What bench/chart.ts draws of this table, if anything. */
  bars?: { unit: string; values: { name: string; value: number }[] }
}

export type Suite = (options: { full: boolean }) => Promise<Table[]>

export const root = fileURLToPath(new URL('..', import.meta.url))

/** Where a run leaves each suite's tables, as JSON. */
export const resultsFolder = `${root}.cache/bench`

export function percentile(values: readonly number[], fraction: number): number {
  const sorted = values.toSorted((a, b) => a - b)
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * fraction))] ?? Number.NaN
}

export function median(values: readonly number[]): number {
  return percentile(values, 0.5)
}

/** Three significant digits, with thousands separators. */
export function figure(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 })
}

/** The median, with the lowest and highest in brackets. */
export function withSpread(values: readonly number[]): string {
  return `${figure(median(values))} (${figure(Math.min(...values))}-${figure(Math.max(...values))})`
}

/** Runs every contender once a round, in turn, so that a drift in the machine's speed hits all alike. */
export async function interleave<Name extends string, Result>(
  rounds: number,
  contenders: Record<Name, () => Result | Promise<Result>>,
): Promise<Record<Name, Result[]>> {
  const names = Object.keys(contenders) as Name[]
  const results = Object.fromEntries(names.map((name) => [name, [] as Result[]])) as Record<Name, Result[]>
  for (let round = 0; round < rounds; round++) {
    for (const name of names) results[name].push(await contenders[name]())
  }
  return results
}

/** Installs bench/peers/<name> if that has not been done, with telemetry off, and gives its folder. */
export function installPeer(name: string): string {
  const folder = `${root}bench/peers/${name}`
  if (!existsSync(`${folder}/node_modules`)) {
    execFileSync('npm', ['install', '--ignore-scripts', '--no-package-lock', '--loglevel=error'], {
      cwd: folder,
      stdio: ['ignore', 'ignore', 'inherit'],
      env: { ...process.env, DO_NOT_TRACK: '1', SCARF_ANALYTICS: 'false' },
    })
  }
  return folder
}
