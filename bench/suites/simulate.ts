import { execFileSync } from 'node:child_process'
import { interleave, median, root, type Suite, withSpread } from '../harness.js'

type Rates = Record<'rate' | 'cpuMs' | 'faults' | 'peakMb', number>
type Finding = { name: string } & Record<'seconds' | 'schedules' | 'steps', number>

function run<Result>(script: string, ...given: (string | number)[]): Result {
  const folder = `${root}bench/simulate`
  const env = { ...process.env, TSX_TSCONFIG_PATH: `${folder}/tsconfig.json` }
  const words = ['--import', 'tsx', `${folder}/${script}.ts`, ...given.map(String)]
  return JSON.parse(execFileSync(process.execPath, words, { env, encoding: 'utf8' }))
}

const suite: Suite = async ({ full }) => {
  const [schedules, seeds] = full ? [10_000, 20] : [4000, 3]
  let seed = 0
  const runs = await interleave(3, {
    'example:simulate: a booking and one of four rivals': () => run<Rates>('work', schedules, ++seed, 'one'),
    'a booking and all four rivals at once': () => run<Rates>('work', schedules / 4, seed, 'all'),
  })
  const findings = Array.from({ length: seeds }, (_, index) => run<Finding[]>('find', index + 1)).flat()
  return [
    {
      title: 'Simulation: the sound trips example',
      method: `Three services, ${schedules} schedules (a quarter as many with all rivals) in a fresh process, warm-up included. Median (range) of 3 seeds.`,
      columns: ['Scenario', 'Schedules/s', 'CPU ms each', 'Faults each', 'Peak MB'],
      rows: Object.entries(runs).map(([name, results]) => [
        name,
        withSpread(results.map(({ rate }) => rate)),
        ...(['cpuMs', 'faults', 'peakMb'] as const).map((column) => median(results.map((result) => result[column]))),
      ]),
    },
    {
      title: 'Simulation: planted faults',
      method: `Seeds 1 to ${seeds}, a fresh process for each. The time covers finding and shrinking. Median (range).`,
      columns: ['Fault', 'Seconds', 'Schedules', 'Steps'],
      rows: [...new Set(findings.map(({ name }) => name))].map((name) => [
        name,
        ...(['seconds', 'schedules', 'steps'] as const).map((column) =>
          withSpread(findings.filter((each) => each.name === name).map((each) => each[column])),
        ),
      ]),
    },
  ]
}

export default suite
