import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'

const ALIASES = ['testing', 'contract'].map((name) => `--alias:eventseal/${name}=./src/${name}.ts`)

test('the report in the manual is what its example prints', () => {
  const page = readFileSync('docs/testing.md', 'utf8')
  const [, input, report] = page.match(/## Searching for races.*?```ts run\n(.*?)```\n\n````text\n(.*?)````/s)
  const bundle = execFileSync(
    'node_modules/.bin/esbuild',
    ['--bundle', '--loader=ts', '--format=esm', '--platform=node', '--packages=external', ...ALIASES],
    { input },
  )
  expect(execFileSync(process.execPath, ['--input-type=module'], { input: bundle, encoding: 'utf8' })).toBe(report)
})
