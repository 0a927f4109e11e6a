import { execFile } from 'node:child_process'
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { loadAll } from 'js-yaml'
import { afterAll, expect, test } from 'vitest'
import { commands } from '../../cli/commands/index.js'
import { parse } from '../../cli/parse.js'

const root = fileURLToPath(new URL('../..', import.meta.url))
const run = promisify(execFile)
const read = (page) => readFileSync(join(root, page), 'utf8')
const pages = [
  'README.md',
  'CONTRIBUTING.md',
  'CHANGELOG.md',
  ...readdirSync(join(root, 'docs')).flatMap((file) => (file.endsWith('.md') ? `docs/${file}` : [])),
]
const FENCE = /^( *)(`{3,})(\w*)(.*)\n([\s\S]*?)^\1\2$/gm

const blocks = pages.flatMap((page) =>
  [...read(page).matchAll(FENCE)].map(({ 3: language, 4: info, 5: code, index }) => {
    const line = read(page).slice(0, index).split('\n').length
    return { name: `${page.replace(/\W/g, '-')}-${line}`, language, info: info.trim(), code }
  }),
)
const written = (language) => blocks.filter((block) => block.language === language)

// Inside the package, so that `eventseal` resolves to the build as it does for a user.
mkdirSync(join(root, '.cache'), { recursive: true })
const folder = mkdtempSync(join(root, '.cache', 'docs-'))
afterAll(() => rmSync(folder, { recursive: true }))
cpSync(join(root, 'generated'), join(folder, 'generated'), { recursive: true })
for (const { name, code } of written('ts')) writeFileSync(join(folder, `${name}.ts`), `${code}\nexport {}\n`)
const compilerOptions = {
  strict: true,
  noEmit: true,
  module: 'nodenext',
  target: 'es2023',
  types: ['node'],
  skipLibCheck: true,
}
writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }))

test('every TypeScript block compiles', async () => {
  const { stdout } = await run('npx', ['tsc', '-p', folder], { cwd: root }).catch((failure) => failure)
  expect(stdout).toBe('')
  expect(written('ts').length).toBeGreaterThan(10)
})

test.each(written('ts').filter(({ info }) => info === 'run'))('$name runs', async ({ name }) => {
  const cwd = mkdtempSync(join(folder, 'run-'))
  await expect(
    run(process.execPath, ['--import', 'tsx', join(folder, `${name}.ts`)], { cwd, timeout: 100_000 }),
  ).resolves.toBeDefined()
})

test('every command line is one that the CLI or npm takes', async () => {
  const { scripts } = JSON.parse(read('package.json'))
  const lines = [...written('sh'), ...written('yaml')].flatMap(({ code }) => code.replaceAll('\\\n', ' ').split('\n'))
  for (const line of lines) {
    const [, words] = /^(?:[\s$-]*(?:run: )?)(?:\w+=\S+ )*(?:npx (?:--no )?)?eventseal ([^#|>&]*)/.exec(line) ?? []
    const argv = words?.match(/"[^"]*"|'[^']*'|\S+/g).map((word) => word.replace(/^["']|["']$/g, ''))
    if (argv) await expect(parse(argv), line).resolves.toBeDefined()
    const [, script] = /npm run (?:-s )?([\w:-]+)/.exec(line) ?? []
    if (script) expect(Object.keys(scripts), line).toContain(script)
  }
})

test('every YAML and JSON block parses', () => {
  for (const { name, code } of written('yaml')) expect(() => loadAll(code), name).not.toThrow()
  for (const { name, code } of written('json')) expect(() => JSON.parse(code), name).not.toThrow()
})

test('every link leads to a file, and to a heading where it names one', () => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-')
  const broken = pages.flatMap((page) =>
    [
      ...read(page)
        .replace(FENCE, '')
        .matchAll(/\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)/g),
    ].flatMap(([link, path, anchor]) => {
      const file = path ? join(dirname(page), path) : page
      if (!existsSync(join(root, file))) return `${page}: ${link}`
      const anchors = anchor ? [...read(file).matchAll(/^#+ (.*)/gm)].map(([, heading]) => anchorOf(heading)) : ['']
      return anchors.includes(anchor) ? [] : `${page}: ${link}`
    }),
  )
  expect(broken).toEqual([])
})

test('the README lists every page, and the reference has every command and option', async () => {
  for (const page of pages.slice(1)) expect(read('README.md')).toContain(`(${page})`)
  for (const { usage } of commands) {
    const [name] = usage.split(' ')
    expect(read('docs/cli.md')).toContain(`eventseal ${name}`)
    const { text } = await parse([name, '--help'])
    for (const [, option] of text.matchAll(/^ +(?:-\w, )?(--[\w-]+)/gm))
      expect(read('docs/cli.md'), name).toContain(option)
  }
})
