import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { defineCommand } from '../command.js'
import { printable } from '../terminal.js'

export const init = defineCommand({
  usage: 'init [dir]',
  summary: 'Write a small working project: a contract, a producer, a consumer, tests and the CI gate',
  examples: [['eventseal init shop', 'Then: cd shop && npm install && npm start']],
  options: (yargs) => yargs.positional('dir', { type: 'string', default: '.', describe: "The project's folder" }),
  async run(args, context) {
    const { scaffold } = await import('../../src/init/scaffold.js')
    const { run } = await import('../run.js')
    const folder = context.resolve(args.dir)
    // The user's own contracts are theirs to publish.
    const hadContracts = existsSync(join(folder, 'schemas'))
    context.progress('Writing the project')
    const { written, kept, script } = scaffold(folder)
    for (const path of written) context.print(`wrote ${path}`)
    for (const path of kept) context.print(`kept  ${path}, which was already there`)
    const code = hadContracts ? 0 : await run(['publish'], { ...context, cwd: folder })
    if (folder !== context.cwd) context.print(`\nThe project is in ${printable(context.display(folder))}. There, run:`)
    context.print(`\n  npm install\n  npm ${script === 'start' ? script : `run ${script}`}`)
    return code
  },
})
