import { MODES } from '../../src/schema/model.js'
import { defineCommand } from '../command.js'
import { baselineOf, contractOf, contractOptions } from '../contract-options.js'
import { formatOption } from '../formats/index.js'

export const check = defineCommand({
  usage: 'check [contract]',
  summary: 'Prove that a contract breaks no published version',
  examples: [
    ['eventseal check', 'Set schemas/ against all its published versions'],
    ['eventseal check --against origin/main', 'Set it against a git ref'],
    ['eventseal check --require-published', 'In CI: also fail on unpublished changes'],
  ],
  options: (yargs) =>
    formatOption(contractOptions(yargs))
      .option('against', { type: 'string', requiresArg: true, describe: 'A file, folder or git ref to compare with' })
      .option('mode', { choices: MODES, requiresArg: true, describe: 'Stands in for x-compatibility in this check' })
      .option('require-published', { type: 'boolean', describe: 'Fail on changes that are not in the registry' }),
  async run(args, context) {
    const { path, options } = contractOf(args, context)
    context.progress('Checking')
    const [{ runGate }, { openScope }, { contractWarnings }, { tally }] = await Promise.all([
      import('../../src/compat/gate.js'),
      import('../../src/compat/scope.js'),
      import('../../src/compat/warnings.js'),
      import('../../src/compat/findings.js'),
    ])
    const scope = openScope(path, options)
    const against = baselineOf(args, context)
    const verdict = await runGate(scope, { against, mode: args.mode, requirePublished: args.requirePublished })
    const findings = [...(await contractWarnings(scope.loaded)), ...verdict.findings]
    return context.report(findings, `Checked ${verdict.subject}: ${tally(findings)}.`)
  },
})
