import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { cpus, totalmem } from 'node:os'
import { parseArgs } from 'node:util'
import { figure, resultsFolder, root, type Suite, type Table } from './harness.js'

const { values, positionals } = parseArgs({ options: { full: { type: 'boolean' } }, allowPositionals: true })
const available = readdirSync(`${root}bench/suites`).map((file) => file.replace(/\.ts$/, ''))
const unknown = positionals.find((name) => !available.includes(name))
if (unknown) {
  console.error(`There is no suite "${unknown}". Choose from: ${available.join(', ')}`)
  process.exit(2)
}

function markdown({ title, method, columns, rows }: Table): string {
  const lines = [columns, columns.map(() => '---'), ...rows].map(
    (cells) => `| ${cells.map((cell) => (typeof cell === 'number' ? figure(cell) : cell)).join(' | ')} |`,
  )
  return `## ${title}\n\n${method}\n\n${lines.join('\n')}\n`
}

console.log(
  `${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}\n`,
)
for (const name of positionals.length > 0 ? positionals : available) {
  try {
    const suite: Suite = (await import(`./suites/${name}.js`)).default
    const tables = await suite({ full: values.full ?? false })
    for (const table of tables) console.log(markdown(table))
    mkdirSync(resultsFolder, { recursive: true })
    writeFileSync(`${resultsFolder}/${name}.json`, JSON.stringify(tables))
  } catch (error) {
    console.error(`The suite "${name}" failed:`, error)
    process.exitCode = 1
  }
}
