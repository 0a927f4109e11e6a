import { figure, interleave, median, type Table, withSpread } from '../harness.js'
import { isOurs } from './contenders.js'
import type { Faults, Run } from './measure.js'

/** Interleaves the contenders. A peer's faults are reported, and one of eventseal's fails the suite. */
export function compare<Name extends string, Result extends Faults>(
  rounds: number,
  names: readonly Name[],
  run: (name: Name) => Promise<Result>,
): Promise<Record<Name, Result[]>> {
  const contenders = names.map((name) => [name, async () => (isOurs(name) ? faultless(await run(name)) : run(name))])
  return interleave(rounds, Object.fromEntries(contenders))
}

export function faultless<Result extends Faults>(result: Result): Result {
  if (result.lost + result.misordered === 0) return result
  throw new Error(`eventseal left ${result.lost} missing, and ${result.misordered} repeated or out of order`)
}

export const FAULTS = 'missing / misordered'

export function faultsOf(runs: readonly Faults[]): string {
  const total = (kind: keyof Faults): number => runs.reduce((sum, run) => sum + run[kind], 0)
  return `${total('lost')} / ${total('misordered')}`
}

export function rateOf(runs: readonly Run[]): number {
  return median(runs.map(({ perSecond }) => perSecond))
}

export function peakOf(runs: readonly Run[]): number {
  return median(runs.map(({ peakMb }) => peakMb))
}

export function measured(value: number): string {
  return Number.isNaN(value) ? 'n/a' : figure(value)
}

/** A row for each contender. `item` is what the rate counts, in the singular. */
export function rateTable(title: string, method: string, item: string, results: Record<string, Run[]>): Table {
  const entries = Object.entries(results)
  const cpuOf = (runs: Run[], part: keyof Run['cpu']): string => measured(median(runs.map(({ cpu }) => cpu[part])))
  return {
    title,
    method: `${method} Median of ${entries[0]?.[1].length} (range); the first quarter of each run is warm-up.`,
    columns: ['', `${item}s a run`, `${item}s/s`, `CPU µs/${item}: process`, 'PostgreSQL', 'broker', 'peak MB', FAULTS],
    rows: entries.map(([name, runs]) => [
      name,
      median(runs.map(({ count }) => count)),
      withSpread(runs.map(({ perSecond }) => perSecond)),
      cpuOf(runs, 'contender'),
      cpuOf(runs, 'postgres'),
      cpuOf(runs, 'broker'),
      measured(peakOf(runs)),
      faultsOf(runs),
    ]),
    bars: { unit: `${item}s/s`, values: entries.map(([name, runs]) => ({ name, value: rateOf(runs) })) },
  }
}

/** `ratio` is how many times better eventseal did, and `target` how many times better it is meant to do. */
export type Target = [work: string, peer: string, ratio: number, target: number]

export function targetTable(title: string, targets: readonly Target[]): Table {
  return {
    title: `${title}: targets`,
    method: 'How many times better than the peer eventseal is, by the medians above.',
    columns: ['work', 'peer', 'measured', 'target', 'met'],
    rows: targets.map(([work, peer, ratio, target]) => {
      const verdict = Number.isNaN(ratio) ? 'n/a' : ratio >= target ? 'yes' : 'no'
      return [work, peer, `${measured(ratio)}x`, `${target}x`, verdict]
    }),
  }
}

/** The one of `names` with the highest median rate. */
export function fastest<Name extends string>(results: Record<Name, Run[]>, ...names: NoInfer<Name>[]): Name {
  return names.reduce((best, name) => (rateOf(results[name]) > rateOf(results[best]) ? name : best))
}
