import { defineCommand } from '../command.js'
import { contractOf, contractOptions } from '../contract-options.js'
import { formatOption } from '../formats/index.js'

export const publish = defineCommand({
  usage: 'publish [contract]',
  summary: 'Run the gate, and add a version to the registry',
  examples: [['eventseal publish', 'Record schemas/ in schemas/.eventseal/, to be committed']],
  options: (yargs) => formatOption(contractOptions(yargs)),
  async run(args, context) {
    const { path, options } = contractOf(args, context)
    context.progress('Checking')
    const [{ runGate }, { openScope }, { publishVersions }, { isError, listed, tally }] = await Promise.all([
      import('../../src/compat/gate.js'),
      import('../../src/compat/scope.js'),
      import('../../src/compat/publish.js'),
      import('../../src/compat/findings.js'),
    ])
    const scope = openScope(path, options)
    const verdict = await runGate(scope)
    const findings = [...scope.loaded.warnings, ...verdict.findings.filter(({ rule }) => rule !== 'unpublished')]
    if (!findings.some(isError)) {
      context.progress('Validating')
      const { specificationFaults } = await import('../../src/compat/lint/specification.js')
      findings.push(...(await specificationFaults(scope.loaded.contracts, options)))
    }
    if (findings.some(isError)) return context.report(findings, `Nothing was published: ${tally(findings)}.`)
    const versions = publishVersions(scope, verdict.published)
    const names = listed(versions.map(({ document, version }) => `${document.title} version ${version}`))
    return context.report(
      findings,
      names ? `Published ${names}. Commit .eventseal/.` : 'Already published: nothing has changed.',
    )
  },
})
