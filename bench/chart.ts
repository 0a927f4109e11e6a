// Draws docs/benchmarks.svg from the results that the last `npm run bench` left.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { figure, resultsFolder, root, type Table } from './harness.js'

const WIDTH = 800
const MARGIN = 20
const BARS_AT = 290
const LONGEST_BAR = 420
const ROW = 24
const HEADING = 44

/** It has a background of its own, since a page's theme need not be the system's. */
const STYLE = `
  svg { font: 13px system-ui, sans-serif; }
  .ground { fill: #fff; } text { fill: #1f2328; } .peer { fill: #8c959f; } .ours { fill: #0969da; }
  .title { font-size: 15px; font-weight: 600; } .unit { font-size: 13px; font-weight: 400; } .strong { font-weight: 600; }
  @media (prefers-color-scheme: dark) {
    .ground { fill: #0d1117; } text { fill: #e6edf3; } .peer { fill: #6e7681; } .ours { fill: #4493f8; }
  }`

function escaped(text: string): string {
  return text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)
}

function bar(name: string, value: number, longest: number, top: number): string {
  const isOurs = name.startsWith('eventseal')
  const length = Math.max(2, Math.round((value / longest) * LONGEST_BAR))
  const text = `y="${top + 13}"${isOurs ? ' class="strong"' : ''}`
  return [
    `<text x="${BARS_AT - 10}" ${text} text-anchor="end">${escaped(name)}</text>`,
    `<rect x="${BARS_AT}" y="${top}" width="${length}" height="17" rx="2" class="${isOurs ? 'ours' : 'peer'}"/>`,
    `<text x="${BARS_AT + length + 8}" ${text}>${figure(value)}</text>`,
  ].join('')
}

const tables = readdirSync(resultsFolder).flatMap((file): Table[] =>
  JSON.parse(readFileSync(`${resultsFolder}/${file}`, 'utf8')),
)
const lines: string[] = []
let top = 0
for (const { title, bars } of tables.sort((a, b) => a.title.localeCompare(b.title))) {
  if (!bars) continue
  top += HEADING
  const unit = `<tspan class="unit" dx="10">${escaped(bars.unit)}, more is better</tspan>`
  lines.push(`<text x="${MARGIN}" y="${top - 12}" class="title">${escaped(title)}${unit}</text>`)
  const values = bars.values.toSorted((a, b) => b.value - a.value)
  for (const { name, value } of values) {
    lines.push(bar(name, value, values[0]?.value ?? value, top))
    top += ROW
  }
}
const height = top + MARGIN
writeFileSync(
  `${root}docs/benchmarks.svg`,
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" role="img">
<title>The median rates of eventseal and its peers</title>
<style>${STYLE}
</style>
<rect width="${WIDTH}" height="${height}" rx="6" class="ground"/>
${lines.join('\n')}
</svg>
`,
)
