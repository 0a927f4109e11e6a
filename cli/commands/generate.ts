import { dirname, join } from 'node:path'
import { isError } from '../../src/compat/findings.js'
import { contractWarnings } from '../../src/compat/warnings.js'
import { counted } from '../../src/contract/counted.js'
import type { Finding, Loaded, LoadOptions } from '../../src/schema/model.js'
import { defineCommand, type ExitCode } from '../command.js'
import type { Context } from '../context.js'
import { contractOf, contractOptions } from '../contract-options.js'
import { formatOption } from '../formats/index.js'

export const generate = defineCommand({
  usage: 'generate [contract]',
  summary: 'Write types, descriptors and typed clients',
  examples: [
    ['eventseal generate --out generated', 'Write generated/index.ts from schemas/'],
    ['eventseal generate --out generated --check', 'Fail if it is out of date'],
  ],
  options: (yargs) =>
    formatOption(contractOptions(yargs))
      .option('out', { type: 'string', demandOption: true, requiresArg: true, describe: 'The folder to write to' })
      .option('check', { type: 'boolean', describe: 'Write nothing, and exit 1 if the folder is out of date' })
      .option('watch', { type: 'boolean', conflicts: 'check', describe: 'Generate again on every change' }),
  async run(args, context) {
    const { path, options } = contractOf(args, context)
    const job = { path, options, out: context.resolve(args.out), checks: args.check ?? false }
    if (!args.watch) return generateOnce(job, context)
    const { watch } = await import('../../src/codegen/watch.js')
    return watch((files) => generateOnce({ ...job, options: { ...options, files } }, context).catch(context.fail))
  },
})

interface Job {
  readonly path: string
  readonly options: LoadOptions
  readonly out: string
  readonly checks: boolean
}

async function generateOnce(job: Job, context: Context): Promise<ExitCode> {
  const { path, options, out, checks } = job
  context.progress(checks ? 'Checking' : 'Generating')
  const [{ loadContracts }, { generateFiles }, { staleFiles, writeFiles }] = await Promise.all([
    import('../../src/schema/load.js'),
    import('../../src/codegen/module.js'),
    import('../../src/codegen/output.js'),
  ])
  const loaded = loadContracts(path, options)
  const findings = [...(await contractWarnings(loaded)), ...(await gateFindings(job, loaded))]
  if (findings.some(isError)) return context.report(findings, 'The contract fails the gate, so nothing was generated.')

  const files = generateFiles(loaded.contracts)
  const count = loaded.contracts.reduce((sum, { events }) => sum + events.length, 0)
  const events = counted(count, 'event')
  const changed = checks ? staleFiles(out, files) : writeFiles(out, files)
  if (changed.length === 0) return context.report(findings, `${context.display(out)} is up to date, with ${events}.`)
  if (!checks) return context.report(findings, `Generated ${events} in ${context.display(out)}.`)
  const stale = changed.map((name): Finding => {
    const message =
      'The generated code is missing or out of date. Run the same command without --check, and commit the result.'
    return {
      rule: 'stale-output',
      severity: 'error',
      event: null,
      pointer: '',
      file: join(out, name),
      line: 1,
      column: 1,
      message,
    }
  })
  return context.report([...findings, ...stale], `${context.display(out)} is out of date.`)
}

/** The gate and its prover are loaded only for a contract that has been published. */
async function gateFindings({ path, options }: Job, loaded: Loaded): Promise<Finding[]> {
  const [{ findEntries }, { diskFiles }] = await Promise.all([
    import('../../src/compat/registry/read.js'),
    import('../../src/schema/files.js'),
  ])
  const files = options.files ?? diskFiles
  const entries = files.kind(path) === 'file' ? findEntries(dirname(path), files, 1) : findEntries(path, files)
  if (entries.length === 0) return []
  const { gate } = await import('../../src/compat/gate.js')
  return (await gate({ path, options, loaded })).findings.filter(
    ({ severity, rule }) => severity !== 'info' || rule === 'unpublished',
  )
}
