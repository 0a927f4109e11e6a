import { execFile } from 'node:child_process'
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { afterAll, beforeAll, expect, test } from 'vitest'

const root = fileURLToPath(new URL('../..', import.meta.url))
const folder = mkdtempSync(join(tmpdir(), 'eventseal-installed-'))
const project = join(folder, 'my shop')
// The settings of the npm that runs these tests point at this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(config_local_prefix|package|lifecycle)/.test(name)),
)
const run = async (cwd, command, ...args) => (await promisify(execFile)(command, args, { cwd, env })).stdout

afterAll(() => rmSync(folder, { recursive: true }))
beforeAll(async () => {
  await run(folder, process.execPath, join(root, 'dist/bin/eventseal.cjs'), 'init', 'my shop')
  await run(project, 'npm', 'install', '--ignore-scripts', '--prefer-offline', '--no-audit')
  // Compiling SQLite again would take minutes, and prove nothing about this package.
  const sqlite = 'node_modules/better-sqlite3'
  cpSync(join(root, sqlite), join(project, sqlite), { recursive: true })
}, 600_000)

test('the project that init writes runs, compiles and passes its tests, on the packed package', async () => {
  expect(await run(project, 'npm', 'start')).toContain('total: 4200')
  expect(await run(project, 'npx', 'tsc')).toBe('')
  expect(await run(project, 'npm', 'test')).toMatch(/pass 2/)
  expect(await run(project, 'npm', 'run', 'check')).toBeTypeOf('string')
})

test('every entry loads from an ES module and from CommonJS, and a missing driver says what to install', async () => {
  const entries = Object.keys(JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')).exports)
    .filter((path) => !path.endsWith('.json'))
    .map((path) => `eventseal${path.slice(1)}`)
  writeFileSync(
    join(project, 'load.cjs'),
    `for (const entry of ${JSON.stringify(entries)}) { require(entry); import(entry) }
     try { require('eventseal/redis').redisBroker('redis://127.0.0.1:1') } catch (error) { console.log(error.message) }`,
  )
  expect(await run(project, process.execPath, 'load.cjs')).toContain('npm install ioredis')
})

test('publint and are-the-types-wrong find nothing', async () => {
  const tarball = join(
    project,
    JSON.parse(readFileSync(join(project, 'package.json'), 'utf8')).dependencies.eventseal.slice(5),
  )
  expect(await run(root, 'npx', 'publint', 'run', tarball, '--strict')).toContain('All good')
  expect(await run(root, 'npx', 'attw', tarball, '--ignore-rules', 'cjs-resolves-to-esm')).toBeTypeOf('string')
})

test('npm start tells its story, and the counts add up', async () => {
  expect(await run(root, 'npm', 'start')).toContain('None lost, none applied twice.')
})
