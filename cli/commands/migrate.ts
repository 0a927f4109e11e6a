import { defineCommand } from '../command.js'
import { storeOption, withStore } from '../runtime-options.js'

export const migrate = defineCommand({
  usage: 'migrate',
  summary: "Create or upgrade eventseal's tables",
  examples: [
    ['eventseal migrate --store postgres://localhost/orders', 'Apply what is due'],
    ['eventseal migrate --store postgres:// --print', 'Print the SQL for your own migrations'],
  ],
  options: (yargs) =>
    storeOption(yargs).option('print', { type: 'boolean', describe: 'Print the statements, and connect to nothing' }),
  async run(args, context) {
    const outcome = await withStore(
      args,
      context,
      async (store) => {
        if (args.print) return store.migrationScript().trimEnd()
        context.progress('Migrating')
        await store.migrate()
        return 'The tables are up to date.'
      },
      { create: true },
    )
    context.print(outcome)
    return 0
  },
})
