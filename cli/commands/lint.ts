import { counted } from '../../src/contract/counted.js'
import { defineCommand } from '../command.js'
import { contractOf, contractOptions } from '../contract-options.js'
import { formatOption } from '../formats/index.js'

export const lint = defineCommand({
  usage: 'lint [contract]',
  summary: 'Find faults in a contract, and designs that cannot grow',
  examples: [['eventseal lint schemas/orders.yaml', 'Check one document']],
  options: (yargs) => formatOption(contractOptions(yargs)),
  async run(args, context) {
    const { path, options } = contractOf(args, context)
    context.progress('Linting')
    const [{ lintContract }, { tally }] = await Promise.all([
      import('../../src/compat/lint/index.js'),
      import('../../src/compat/findings.js'),
    ])
    const { findings, events } = await lintContract(path, options)
    return context.report(findings, `Linted ${counted(events, 'event')}: ${tally(findings)}.`)
  },
})
