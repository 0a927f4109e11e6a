import { EventsealError } from '../../src/contract/errors.js'
import { defineCommand } from '../command.js'
import { contractOf, contractOptions } from '../contract-options.js'
import { printable } from '../terminal.js'

export const history = defineCommand({
  usage: 'history [contract]',
  summary: 'Show how each event changed from version to version',
  examples: [['eventseal history --event OrderCreated', "List one event's versions, retirements and accepted breaks"]],
  options: (yargs) =>
    contractOptions(yargs)
      .option('event', { type: 'string', requiresArg: true, describe: 'Only this event' })
      .option('format', { choices: ['text', 'json'], default: 'text', requiresArg: true, describe: 'How to print it' }),
  async run(args, context) {
    const { path, options } = contractOf(args, context)
    context.progress('Comparing versions')
    const [{ openScope }, { timelines, noSuchEvent }] = await Promise.all([
      import('../../src/compat/scope.js'),
      import('../../src/compat/timeline.js'),
    ])
    const scope = openScope(path, options)
    const found = (await timelines(scope, args.event)).map((one) => ({ ...one, file: context.display(one.file) }))
    if (found.length === 0)
      throw args.event
        ? noSuchEvent(args.event, scope)
        : (scope.absence ?? new EventsealError('NO_EVENTS', 'The contract has no events.'))
    if (args.format === 'json') {
      context.print(JSON.stringify({ ok: true, events: found }, null, 2))
      return 0
    }
    for (const { event, file, entries } of found) {
      context.print(printable(`${event} (${file})`))
      for (const { versions, changes, notes } of entries) {
        context.print(`  ${versions}`)
        for (const line of [...changes, ...notes]) context.print(`    ${printable(line)}`)
      }
    }
    return 0
  },
})
