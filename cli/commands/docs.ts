import { join } from 'node:path'
import { defineCommand } from '../command.js'
import { contractOf, contractOptions } from '../contract-options.js'

export const docs = defineCommand({
  usage: 'docs [contract]',
  summary: 'Write a catalog of the events, as a static site',
  examples: [['eventseal docs --out catalog', 'Write catalog/index.html, which opens from disk']],
  options: (yargs) =>
    contractOptions(yargs).option('out', {
      type: 'string',
      demandOption: true,
      requiresArg: true,
      describe: 'The folder to write to',
    }),
  async run(args, context) {
    const { path, options } = contractOf(args, context)
    context.progress('Writing the catalog')
    const [{ openScope }, { catalogFiles }, { writeFiles }] = await Promise.all([
      import('../../src/compat/scope.js'),
      import('../../src/catalog/site.js'),
      import('../../src/codegen/output.js'),
    ])
    const scope = openScope(path, options)
    if (scope.absence) throw scope.absence
    const out = context.resolve(args.out)
    writeFiles(out, await catalogFiles(scope))
    return context.report(scope.loaded.warnings, `Wrote ${context.display(join(out, 'index.html'))}.`)
  },
})
