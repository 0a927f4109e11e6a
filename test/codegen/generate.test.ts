import { spawn } from 'node:child_process'
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { documentOf } from '../schema/support.js'
import { eventseal, tempFolder, writeTree } from '../support/cli.js'
import { ROOT } from './support.js'

const contract = (fields = {}) => ({
  'schemas/api.json': documentOf({ Created: { payload: { $ref: 'events/created.json' } } }),
  'schemas/events/created.json': { type: 'object', properties: { total: { $ref: '../shared/money.json' }, ...fields } },
  'schemas/shared/money.json': { type: 'integer' },
})
const output = (folder: string, out = 'out') => readFileSync(join(folder, out, 'index.ts'), 'utf8')

test("the project's own generated code is up to date", async () => {
  expect(await eventseal(ROOT, 'generate --out generated --check')).toMatchObject({ code: 0 })
})

test('the same contract gives the same bytes, from any folder', async () => {
  const [here, there] = [tempFolder(contract()), tempFolder(contract())]
  await eventseal(here, 'generate --out out')
  await eventseal(join(there, 'schemas/shared'), 'generate .. --out ../../deep/out')
  expect(output(there, 'deep/out')).toBe(output(here))
})

test('--check fails on missing or stale output and writes nothing, but lets git change line endings', async () => {
  const folder = tempFolder(contract())
  const check = async () => (await eventseal(folder, 'generate --out out --check')).code
  expect([await check(), existsSync(join(folder, 'out'))]).toEqual([1, false])
  await eventseal(folder, 'generate --out out')
  writeTree(folder, { 'out/index.ts': output(folder).replaceAll('\n', '\r\n') })
  expect(await check()).toBe(0)
  writeTree(folder, contract({ note: { type: 'string' } }))
  expect([await check(), output(folder)]).toEqual([1, expect.not.stringContaining('note')])
})

test('a broken contract gets its place and exit 2, and the output stays as it was', async () => {
  const folder = tempFolder(contract())
  await eventseal(folder, 'generate --out out')
  const before = output(folder)
  writeTree(folder, { 'schemas/shared/money.json': '{\n  "tpye": "integer"\n}' })
  const { code, stderr } = await eventseal(folder, 'generate --out out')
  expect([code, stderr]).toEqual([2, expect.stringMatching(/^schemas\/shared\/money.json:2:3.*"tpye"/)])
  expect([readdirSync(join(folder, 'out')), output(folder)]).toEqual([['index.ts'], before])
})

test('a file that eventseal did not write is neither removed nor overwritten', async () => {
  const folder = tempFolder({ ...contract(), 'out/mine.ts': 'mine', 'src/index.ts': 'mine' })
  expect((await eventseal(folder, 'generate --out out')).code).toBe(0)
  expect(readdirSync(join(folder, 'out'))).toEqual(['index.ts', 'mine.ts'])
  expect(await eventseal(folder, 'generate --out src')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('left alone'),
  })
  expect(output(folder, 'src')).toBe('mine')
})

test('a contract that fails the gate is refused', async () => {
  const folder = tempFolder(contract())
  expect((await eventseal(folder, 'publish')).code).toBe(0)
  writeTree(folder, contract({ note: { type: 'string' } }))
  expect((await eventseal(folder, 'generate --out out')).code).toBe(0)
  writeTree(folder, { 'schemas/shared/money.json': { type: 'string' } })
  expect(await eventseal(folder, 'generate --out out')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('total'),
  })
  expect(output(folder)).toContain('type Money = number')
})

test('--watch survives a half-saved file, and sees a file that was missing arrive', async () => {
  const folder = tempFolder(contract())
  const args = [
    '--import',
    'tsx',
    'cli/bin.ts',
    'generate',
    join(folder, 'schemas/api.json'),
    '--out',
    join(folder, 'out'),
    '--watch',
  ]
  const child = spawn(process.execPath, args, { cwd: ROOT })
  onTestFinished(() => void child.kill())
  let said = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (said += data))

  await expect.poll(() => said).toContain('Generated 1 event')
  writeTree(folder, { 'schemas/events/created.json': '{ "type": "obj' })
  await expect.poll(() => said).toContain('not valid JSON')
  expect(output(folder)).toContain('total?: Money')
  writeTree(folder, contract({ note: { $ref: '../../note.json' } }))
  await expect.poll(() => said).toContain('does not exist')
  writeTree(folder, { 'note.json': { type: 'string' } })
  await expect.poll(() => output(folder)).toContain('note?: Note')
})
