import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { eventseal, tempFolder } from '../support/cli.js'

const dependencies = { eventseal: 'file:../eventseal.tgz' }
const read = (folder, file) => readFileSync(join(folder, file), 'utf8')

test('a new project passes its own CI gate, and init can be run again', async () => {
  const folder = tempFolder({ 'package.json': { dependencies } })
  expect((await eventseal(folder, 'init')).code).toBe(0)
  const commands = [...read(folder, '.github/workflows/eventseal.yml').matchAll(/npx --no eventseal (.*)/g)]
  expect(commands).toHaveLength(2)
  for (const [, command] of commands) expect((await eventseal(folder, command)).code).toBe(0)
  const again = await eventseal(folder, 'init')
  expect([again.code, again.stdout.includes('wrote')]).toEqual([0, false])
})

test('an existing package.json keeps all that it had, and no other file is overwritten', async () => {
  const own = {
    name: 'mine',
    type: 'commonjs',
    scripts: { start: 'node .' },
    dependencies,
    devDependencies: { tsx: '4.0.0' },
  }
  const folder = tempFolder({
    'package.json': `\ufeff${JSON.stringify(own, null, '\t').replaceAll('\n', '\r\n')}`,
    'src/main.ts': 'mine',
    '.gitignore': 'mine',
  })
  const { stdout } = await eventseal(folder, 'init')
  expect(JSON.parse(read(folder, 'package.json'))).toMatchObject({
    ...own,
    scripts: { start: 'node .', 'events:start': 'tsx src/main.ts' },
  })
  expect(read(folder, 'package.json')).toContain('\r\n\t"name"')
  expect([read(folder, 'src/main.ts'), read(folder, '.gitignore')]).toEqual(['mine', 'mine'])
  expect(stdout).toMatch(/kept +src.main\.ts[\s\S]*npm run events:start/)
})

test('a broken package.json is named, and nothing is written', async () => {
  const folder = tempFolder({ 'package.json': '{ "name": ' })
  expect(await eventseal(folder, 'init')).toMatchObject({ code: 2, stderr: expect.stringContaining('package.json') })
  expect(readdirSync(folder)).toEqual(['package.json'])
})
