import { execFileSync, spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { transformSync } from 'esbuild'
import { runGate } from '../../src/compat/gate.js'
import { publishVersions } from '../../src/compat/publish.js'
import { openScope } from '../../src/compat/scope.js'
import { contract, type Variation } from '../cli/contract.js'
import { figure, installPeer, interleave, median, root, type Table, withSpread } from '../harness.js'

interface Run {
  ms: number
  megabytes: number
  stdout: string
}

const BIN = join(root, JSON.parse(readFileSync(`${root}package.json`, 'utf8')).bin.eventseal)
const addsField: Variation = (at) => ({ extraFields: at === 0 ? 1 : 0 })
const retypesField: Variation = (at) => (at === 0 ? { totalType: 'string' } : {})

export default async function cli({ full }: { full: boolean }): Promise<Table[]> {
  const folder = mkdtempSync(join(tmpdir(), 'eventseal-bench-'))
  const rounds = full ? 7 : 3
  try {
    return [
      await besidePeer(folder, full ? 15 : 3),
      await withManyVersions(folder, rounds, full ? [10, 100, 1000] : [100]),
      await growth(folder, rounds),
    ]
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}

/** One whole process, from its start to its exit. Its home is the scratch folder, and its telemetry is off. */
function measure(cwd: string, args: string[], { node = process.execPath, exits = [0] } = {}): Run {
  const env = {
    PATH: process.env.PATH,
    HOME: cwd,
    CI: 'true',
    DO_NOT_TRACK: '1',
    ASYNCAPI_SKIP_NEW_VERSION_CHECK: 'true',
  }
  const start = performance.now()
  const { status, output } = spawnSync(node, ['--require', `${root}bench/cli/report-memory.cjs`, ...args], {
    cwd,
    env,
    encoding: 'utf8',
    maxBuffer: 2 ** 30,
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
  })
  const ms = performance.now() - start
  if (!exits.includes(status ?? -1))
    throw new Error(`${args.join(' ')} exited with ${status}:\n${output[1]}${output[2]}`)
  return { ms, megabytes: Number(output[3]) / 1024, stdout: output[1] ?? '' }
}

const times = (runs: Run[]): number[] => runs.map(({ ms }) => ms)
const memory = (runs: Run[]): number => median(runs.map(({ megabytes }) => megabytes))
const ratio = (a: Run[], b: Run[]): string => `${figure(median(times(a)) / median(times(b)))}x`

function writeContracts(folder: string, messages: number): void {
  writeFileSync(join(folder, 'old.yaml'), contract(messages))
  writeFileSync(join(folder, 'added.yaml'), contract(messages, addsField))
  writeFileSync(join(folder, 'retyped.yaml'), contract(messages, retypesField))
}

function generate(folder: string): Run {
  rmSync(join(folder, 'generated'), { recursive: true, force: true })
  return measure(folder, [BIN, 'generate', 'old.yaml', '--out', 'generated'])
}

/** The AsyncAPI CLI needs Node 24. */
function node24(): string {
  if (Number.parseInt(process.versions.node, 10) >= 24) return process.execPath
  const prefix = `${root}.cache/node-24`
  if (!existsSync(`${prefix}/bin/node`)) {
    execFileSync('micromamba', [
      'create',
      '--quiet',
      '--yes',
      '--prefix',
      prefix,
      '--channel',
      'conda-forge',
      'nodejs=24',
    ])
  }
  return `${prefix}/bin/node`
}

async function besidePeer(folder: string, rounds: number): Promise<Table> {
  const node = node24()
  const peer = join(installPeer('asyncapi-cli'), 'node_modules/@asyncapi/cli')
  const { bin, version } = JSON.parse(readFileSync(join(peer, 'package.json'), 'utf8'))
  const asyncapi = (args: string): Run => measure(folder, [join(peer, bin.asyncapi), ...args.split(' ')], { node })
  const check = (file: string, exit: number): Run =>
    measure(folder, [BIN, 'check', file, '--against', 'old.yaml'], { exits: [exit] })
  const rows: Table['rows'] = []
  for (const messages of [1, 100, 1000]) {
    writeContracts(folder, messages)
    const runs = await interleave(rounds, {
      added: () => check('added.yaml', 0),
      diffAdded: () => asyncapi('diff old.yaml added.yaml'),
      retyped: () => check('retyped.yaml', 1),
      diffRetyped: () => asyncapi('diff old.yaml retyped.yaml --no-error'),
      generate: () => generate(folder),
      models: () => asyncapi('generate models typescript old.yaml --output models --no-interactive'),
    })
    for (const [job, ours, theirs] of [
      ['check, a field added', runs.added, runs.diffAdded],
      ['check, a field retyped', runs.retyped, runs.diffRetyped],
      ['generate', runs.generate, runs.models],
    ] as const) {
      rows.push([
        job,
        messages,
        withSpread(times(ours)),
        withSpread(times(theirs)),
        ratio(theirs, ours),
        memory(ours),
        memory(theirs),
      ])
    }
  }
  return {
    title: 'The CLI beside the AsyncAPI CLI',
    method: `Whole process, median of ${rounds} (lowest-highest). \`check --against\` is set beside \`asyncapi diff\`, and \`generate\` beside \`asyncapi generate models typescript\`. Each message has its own channel, operation and payload of eight fields, and one message is edited. eventseal ran on Node ${process.version}, and the AsyncAPI CLI ${version} on Node ${execFileSync(node, ['--version']).toString().trim()}.`,
    columns: [
      'Job',
      'Messages',
      'eventseal, ms',
      'AsyncAPI CLI, ms',
      'Faster by',
      'eventseal, peak MB',
      'AsyncAPI CLI, peak MB',
    ],
    rows,
  }
}

async function withManyVersions(folder: string, rounds: number, sizes: number[]): Promise<Table> {
  const rows: Table['rows'] = []
  for (const messages of sizes) {
    // Each version adds a field to the next message in turn.
    const version = (number: number): string =>
      contract(messages, (at) => ({ extraFields: Math.max(0, Math.ceil((number - 1 - at) / messages)) }))
    const published = async (first: number): Promise<string> => {
      const file = join(folder, `${messages}-from-${first}`, 'things.yaml')
      mkdirSync(join(file, '..'))
      for (let number = first; number <= 100; number++) {
        writeFileSync(file, version(number))
        const scope = openScope(file, {})
        publishVersions(scope, (await runGate(scope)).published)
      }
      return file
    }
    const [one, hundred] = [await published(100), await published(1)]
    for (const [state, number] of [
      ['unchanged', 100],
      ['one event edited', 101],
    ] as const) {
      for (const file of [one, hundred]) writeFileSync(file, version(number))
      const runs = await interleave(rounds, {
        one: () => measure(folder, [BIN, 'check', one]),
        hundred: () => measure(folder, [BIN, 'check', hundred]),
      })
      if (!runs.hundred[0]?.stdout.includes('100 published versions')) throw new Error('The registry is incomplete')
      rows.push([
        messages,
        state,
        withSpread(times(runs.one)),
        withSpread(times(runs.hundred)),
        ratio(runs.hundred, runs.one),
      ])
    }
  }
  return {
    title: 'check against 100 published versions',
    method: `Whole process, median of ${rounds}. Each version adds an optional field to one event.`,
    columns: ['Messages', 'Contract', '1 version, ms', '100 versions, ms', 'Ratio'],
    rows,
  }
}

async function growth(folder: string, rounds: number): Promise<Table> {
  mkdirSync(join(folder, 'node_modules'))
  symlinkSync(root, join(folder, 'node_modules/eventseal'))
  writeFileSync(
    join(folder, 'start.mjs'),
    "await import('eventseal')\nconst start = performance.now()\nawait import('./events.mjs')\nconsole.log(performance.now() - start)\n",
  )
  const rows: Table['rows'] = []
  for (const messages of [100, 1000, 10_000]) {
    writeContracts(folder, messages)
    const runs = await interleave(rounds, {
      check: () => measure(folder, [BIN, 'check', 'added.yaml', '--against', 'old.yaml']),
      generate: () => generate(folder),
    })
    const { code } = transformSync(readFileSync(join(folder, 'generated/index.ts'), 'utf8'), { loader: 'ts' })
    writeFileSync(join(folder, 'events.mjs'), code)
    const { load } = await interleave(rounds, { load: () => Number(measure(folder, ['start.mjs']).stdout) })
    rows.push([
      messages,
      withSpread(times(runs.check)),
      memory(runs.check),
      withSpread(times(runs.generate)),
      memory(runs.generate),
      withSpread(load),
    ])
  }
  return {
    title: 'The CLI and generated code as a contract grows',
    method: `Median of ${rounds}. The last column is what importing the compiled generated code adds to a fresh process that has imported eventseal.`,
    columns: [
      'Messages',
      'check, ms',
      'check, peak MB',
      'generate, ms',
      'generate, peak MB',
      'Loading generated code, ms',
    ],
    rows,
  }
}
