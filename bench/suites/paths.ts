import { median, type Suite, type Table } from '../harness.js'
import { journeys, type Timing } from '../runtime/paths.js'
import { measured } from '../runtime/report.js'
import { scope } from '../runtime/scope.js'
import { server } from '../runtime/site.js'

function cellsOf(timings: Timing[]): Table['rows'][number] {
  const middle = (field: 'count' | 'perSecond' | 'cpuMicros' | 'peakMb'): string =>
    measured(median(timings.map((timing) => timing[field])))
  return [middle('count'), middle('perSecond'), middle('cpuMicros'), middle('peakMb')]
}

const suite: Suite = ({ full }) =>
  scope(async (defer) => {
    const [postgres, kafka, redis, mongodb] = await Promise.all([
      server(defer, 'postgres'),
      server(defer, 'kafka'),
      server(defer, 'redis'),
      server(defer, 'mongodb'),
    ])
    const rounds = full ? 3 : 1
    const rows: Table['rows'] = []
    for (const journey of Object.values(journeys({ postgres, kafka, redis, mongodb }))) {
      const usual: Record<string, Timing>[] = []
      const large: Record<string, Timing>[] = []
      for (let round = 0; round < rounds; round++) {
        usual.push(await journey(1))
        large.push(await journey(10))
      }
      for (const [path, { note = '' }] of Object.entries(large[0] ?? {})) {
        rows.push([path, ...[usual, large].flatMap((runs) => cellsOf(runs.map((run) => run[path] as Timing))), note])
      }
    }
    const columns = ['per second', 'CPU µs each', 'peak MB']
    return [
      {
        title: 'Other paths, at the usual size and ten times it',
        method: `eventseal alone, at its defaults, ${full ? `median of ${rounds} runs` : 'one run each'}. CPU and memory are those of the service's process, which is fresh, so a small size includes its warm-up. A relay or consumer is meant to stay under 256 MB with a backlog of 1,000,000.`,
        columns: ['path', 'usual size', ...columns, 'ten times', ...columns, 'note'],
        rows,
      },
    ]
  })

export default suite
