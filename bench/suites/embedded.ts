import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { interleave, median, root, type Suite, withSpread } from '../harness.js'

interface Result {
  rate: number
  cpuMicros: number
  peakMb: number
}

/** Runs the modes one after another on the same fresh files, and gives the last one's result. */
function measure(events: number, ...modes: string[]): Result {
  const folder = mkdtempSync(join(tmpdir(), 'eventseal-bench-'))
  const run = (mode: string): string =>
    execFileSync(process.execPath, ['--import', 'tsx', `${root}bench/embedded/work.ts`, mode, String(events), folder], {
      encoding: 'utf8',
    })
  try {
    return JSON.parse(modes.map(run).at(-1) ?? '')
  } finally {
    rmSync(folder, { recursive: true })
  }
}

const suite: Suite = async ({ full }) => {
  const [rounds, events] = [full ? 7 : 3, 100_000]
  const runs = await interleave(rounds, {
    eventseal: () => measure(events, 'eventseal'),
    'bare better-sqlite3 loop': () => measure(events, 'bare'),
  })
  const rateOf = (results: Result[]): number => median(results.map(({ rate }) => rate))
  return [
    {
      title: 'Embedded, end to end',
      method: `100,000 events of 500 bytes over 1,000 keys, 100 to a transaction, through outbox, local broker, inbox and a one-statement handler. The bare loop writes the same rows with the same WAL and fsync settings, 2,000 at a time after the outbox. Median of ${rounds} (range). Target: 0.33 of the bare loop.`,
      columns: ['', 'events/s', 'of the bare loop', 'CPU µs/event'],
      rows: Object.entries(runs).map(([name, results]) => [
        name,
        withSpread(results.map(({ rate }) => rate)),
        rateOf(results) / rateOf(runs['bare better-sqlite3 loop']),
        median(results.map(({ cpuMicros }) => cpuMicros)),
      ]),
    },
    {
      title: 'Embedded, draining a backlog',
      method: 'One fresh process relays and applies an outbox that another has filled. One run each.',
      columns: ['backlog', 'events/s', 'peak MB'],
      rows: [100_000, 1_000_000].map((backlog) => {
        const { rate, peakMb } = measure(backlog, 'fill', 'drain')
        return [backlog, rate, peakMb]
      }),
    },
  ]
}

export default suite
