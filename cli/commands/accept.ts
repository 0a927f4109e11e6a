import { defineCommand } from '../command.js'
import { baselineOf, contractOf, contractOptions, reasonOption } from '../contract-options.js'

export const accept = defineCommand({
  usage: 'accept [contract]',
  summary: 'Record that one break is deliberate',
  examples: [["eventseal accept --event OrderPaid --pointer /note --reason 'Never sent'", 'Let that one break pass']],
  options: (yargs) =>
    reasonOption(contractOptions(yargs))
      .option('event', { type: 'string', demandOption: true, requiresArg: true, describe: 'The event that breaks' })
      .option('rule', { type: 'string', requiresArg: true, describe: "The finding's rule, if the event has several" })
      .option('pointer', { type: 'string', describe: "The finding's field, if the event has several" })
      .option('against', { type: 'string', requiresArg: true, describe: 'The baseline that `check` is run with' }),
  async run(args, context) {
    const { path, options } = contractOf(args, context)
    context.progress('Checking')
    const [{ openScope }, { acceptBreak }] = await Promise.all([
      import('../../src/compat/scope.js'),
      import('../../src/compat/decisions.js'),
    ])
    const against = baselineOf(args, context)
    const { file, change } = await acceptBreak(openScope(path, options), { ...args, against })
    return context.report([], `Accepted in ${args.event}: ${change} Commit ${context.display(file)}.`)
  },
})
