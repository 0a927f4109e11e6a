import { defineCommand } from '../command.js'
import { baselineOf, contractOf, contractOptions, reasonOption } from '../contract-options.js'

export const retire = defineCommand({
  usage: 'retire [contract]',
  summary: 'Record that a version or an event is out of use',
  examples: [
    ["eventseal retire schemas/orders.yaml --version 1 --reason 'Expired'", 'Stop checking against version 1'],
    ["eventseal retire --event OrderPaid --before 4 --reason 'All upgraded'", 'Versions 1 to 3, for one event'],
    ["eventseal retire --event OrderPaid --reason 'Replaced'", 'Let the event be removed'],
  ],
  options: (yargs) =>
    reasonOption(contractOptions(yargs))
      .version(false)
      .option('event', { type: 'string', requiresArg: true, describe: 'The event, or with a version, only this event' })
      .option('version', { type: 'string', requiresArg: true, describe: 'The version, as `history` names it' })
      .option('before', { type: 'number', requiresArg: true, conflicts: 'version', describe: 'All earlier versions' })
      .option('against', { type: 'string', requiresArg: true, describe: 'The baseline that `check` is run with' }),
  async run(args, context) {
    const { path, options } = contractOf(args, context)
    context.progress('Retiring')
    const [{ openScope }, decisions] = await Promise.all([
      import('../../src/compat/scope.js'),
      import('../../src/compat/decisions.js'),
    ])
    const against = baselineOf(args, context)
    const { file, retired } = await decisions.retire(openScope(path, options), { ...args, against })
    return context.report([], `Retired ${retired}. Commit ${context.display(file)}.`)
  },
})
