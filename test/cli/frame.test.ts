import { spawnSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { describe, expect, test } from 'vitest'
import { commands } from '../../cli/commands/index.js'
import { parse } from '../../cli/parse.js'
import { version } from '../../package.json'
import { asyncapi, integer, object, orders, string } from '../gate/support.js'
import { eventseal, tempFolder } from '../support/cli.js'

const broken = (name = 'id') =>
  tempFolder({
    'old.json': orders(object({ [name]: string })),
    'schemas/orders.json': orders(object({ [name]: integer })),
  })
const CHECK = 'check --against old.json'

test.each(commands.map((command) => [command.usage.split(' ')[0], command]))(
  '%s has help, and its examples parse',
  async (name, command) => {
    const { code, stdout } = await eventseal('/', [name, '--help'])
    expect([code, stdout]).toEqual([0, expect.stringContaining('Examples:')])
    for (const [line] of command.examples) {
      const words = line.split(/ [>|]/)[0].match(/'[^']*'|"[^"]*"|\S+/g)
      expect(await parse([...words.slice(1), '--lenient'])).toMatchObject({ command })
    }
  },
)

test('prints its version and a completion script', async () => {
  expect((await eventseal('/', '--version')).stdout).toBe(`${version}\n`)
  expect((await eventseal('/', 'completion')).stdout).toContain('eventseal --get-yargs-completions')
  expect((await eventseal('/', '--get-yargs-completions eventseal check --')).stdout).toContain('--against')
})

test.each([
  ['', 'Name a command'],
  ['chekc', 'Did you mean check?'],
  ['check --agianst main', 'Did you mean --against?'],
  ['check --mode strict', '"additive"'],
  ['check --mode full --mode forward', 'more than once'],
  ['check --against', 'against'],
  ['check a b', 'Unknown argument: b'],
  ['check --map nothing', '<url>=<path>'],
  ['check nowhere.yaml', 'nowhere.yaml'],
])('"%s" cannot run, and says why with no stack trace', async (args, reason) => {
  const { code, stdout, stderr } = await eventseal(tempFolder(), args)
  expect({ code, stdout, stderr }).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(reason) })
  expect(stderr).not.toMatch(/^\s+at /m)
})

test('a mistake in the options saved in package.json is named', async () => {
  const { code, stderr } = await eventseal(tempFolder({ 'package.json': { eventseal: { leniant: true } } }), 'check')
  expect([code, stderr]).toEqual([2, expect.stringContaining('package.json')])
})

test('colour and progress appear only on a terminal', async () => {
  const cwd = broken()
  const piped = await eventseal(cwd, CHECK)
  expect(piped.stdout + piped.stderr).not.toContain('\u001b')
  const terminal = await eventseal(cwd, CHECK, { isTTY: true })
  expect(terminal).toMatchObject({ stdout: expect.stringContaining('\u001b[31m'), stderr: 'Checking…\r\u001b[K' })
  expect((await eventseal(cwd, CHECK, { isTTY: true, env: { NO_COLOR: '1' } })).stdout).toBe(piped.stdout)
})

describe('formats', () => {
  const HOSTILE = '\u001b[2J\n::error::<img src=x> `@all` [a](b) 100%'
  const print = async (format, name?, env = {}) =>
    (await eventseal(broken(name), `${CHECK} --format ${format}`, { env })).stdout

  test('json has the fixed fields and nothing else, also when the command cannot run', async () => {
    const fields = ['rule', 'severity', 'event', 'pointer', 'file', 'line', 'message']
    const report = JSON.parse(await print('json'))
    expect([Object.keys(report), Object.keys(report.findings[0])]).toEqual([
      ['ok', 'findings'],
      [...fields, 'witness'],
    ])
    for (const args of ['check nowhere --format json', 'check --format=json --nonsense']) {
      const { code, stdout, stderr } = await eventseal(tempFolder(), args)
      expect([code, stderr, JSON.parse(stdout).ok, Object.keys(JSON.parse(stdout).findings[0])]).toEqual([
        2,
        '',
        false,
        fields,
      ])
    }
  })

  test('text gives file:line:column and the line itself, and no control character of the contract’s', async () => {
    expect(await print('text')).toMatch(
      /^schemas\/orders\.json:\d+:\d+: error type-changed: .*\n {2}\d+ \| +"type": "integer"\n +\| +\^\n {2}Counter-example: /,
    )
    expect(await print('text', HOSTILE)).not.toMatch(/[^\n\P{Cc}]|^\s*::/mu)
  })

  test('github gives one annotation a finding, with the path from the repository’s root', async () => {
    const lines = (await print('github', HOSTILE)).trimEnd().split('\n')
    expect(lines.filter((line) => line.startsWith('::'))).toEqual([
      expect.stringMatching(/^::error file=schemas\/orders\.json,line=\d+,col=\d+,title=type-changed::.*100%25/),
    ])
    expect(await print('github', 'id', { GITHUB_WORKSPACE: '/' })).toMatch(/file=.+\/schemas\/orders\.json/)
  })

  test('junit counts failures, and keeps text as text', async () => {
    const xml = await print('junit', HOSTILE)
    expect(xml).toContain('<testsuite name="eventseal" tests="1" failures="1">')
    expect(xml.match(/<\/?\w+/g).join('')).toBe(
      '<testsuites<testsuite<testcase<failure</failure</testcase</testsuite</testsuites',
    )
    expect(xml).not.toMatch(/[^\n\P{Cc}]|&(?!#\d+;)/u)
  })

  test('markdown makes no markup, link or mention of a contract’s text', async () => {
    const comment = await print('markdown', HOSTILE)
    expect(comment).toMatch(/^### eventseal: failed\n/)
    const outsideCode = comment.replace(/(?<!\\)(`+).+?\1/g, '')
    expect(outsideCode).not.toMatch(/(?<!\\)[<[]|@all/)
  })
})

test('the real process writes all of a long report into a slow pipe, and minds no closed one', () => {
  const messages = Object.fromEntries(Array.from({ length: 1500 }, (_, at) => [`Event${at}`, { payload: string }]))
  const cwd = tempFolder({ 'old.json': asyncapi(messages), 'new.json': orders(string) })
  const [tsx, bin] = ['node_modules/.bin/tsx', 'cli/bin.ts'].map((path) =>
    fileURLToPath(new URL(`../../${path}`, import.meta.url)),
  )
  const piped = (reader: string) =>
    spawnSync(
      'bash',
      ['-o', 'pipefail', '-c', `"$0" "$1" check new.json --against old.json --format json | ${reader}`, tsx, bin],
      { cwd, encoding: 'utf8', maxBuffer: 2 ** 26 },
    )
  const whole = piped('dd bs=64 2>/dev/null')
  expect([whole.status, JSON.parse(whole.stdout).findings.length]).toEqual([1, 1501])
  expect(piped('head -c 1')).toMatchObject({ status: 1, stderr: '' })
})
