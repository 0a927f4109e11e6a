import { execFileSync } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import { compileSchema } from '../../src/contract/ajv.js'
import { producerSchema } from '../../src/contract/producer-schema.js'
import { loadContracts } from '../../src/schema/load.js'
import { eventseal, type Tree, tempFolder, writeTree } from '../support/cli.js'

export const string = { type: 'string' }
export const integer = { type: 'integer' }
export const object = (properties, more = {}) => ({ type: 'object', properties, ...more })

export function asyncapi(messages, { title = 'Orders', topic = 'orders', ...more } = {}) {
  return { asyncapi: '3.0.0', info: { title, version: '1' }, channels: { main: { address: topic, messages } }, ...more }
}

/** A document whose one event, OrderCreated, has this payload. */
export const orders = (payload, more = {}) => asyncapi({ OrderCreated: { payload } }, more)

/** A folder to run commands in. Each takes the files to write first. */
export function project(tree: Tree = {}) {
  const cwd = tempFolder(tree)
  const json = async (args: string, files: Tree = {}) => {
    writeTree(cwd, files)
    const { code, stdout, stderr } = await eventseal(cwd, `${args} --format json`)
    expect(stderr).toBe('')
    const { ok, findings } = JSON.parse(stdout)
    expect(ok).toBe(code === 0)
    const of = (severity) => findings.filter((finding) => finding.severity === severity)
    const brief = ({ rule, pointer }) => `${rule} ${pointer}`.trim()
    return { code, findings, errors: of('error'), breaks: of('error').map(brief).sort(), notes: of('info').map(brief) }
  }
  const run = async (args: string, files: Tree = {}) => {
    writeTree(cwd, files)
    const result = await eventseal(cwd, args)
    expect(result.code, result.stdout + result.stderr).toBe(0)
    return result.stdout
  }
  const git = (...args: string[]) => {
    const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false']
    return execFileSync('git', [...identity, ...args], { cwd, encoding: 'utf8', stdio: 'pipe' })
  }
  return {
    cwd,
    json,
    run,
    git,
    check: (files: Tree = {}, args = '') => json(`check ${args}`, files),
    publish: (files: Tree = {}) => run('publish', files),
    commit(files: Tree = {}) {
      writeTree(cwd, files)
      git('init', '--quiet', '--initial-branch=main')
      git('add', '--all')
      git('commit', '--quiet', '--allow-empty', '--message=Change')
    },
    /** The registry's files, by their paths from the project. */
    registry(): Record<string, string> {
      const entries = readdirSync(cwd, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
      const files = entries
        .map((entry) => join(entry.parentPath, entry.name))
        .filter((file) => /schemas.*\.eventseal/.test(file))
      return Object.fromEntries(files.sort().map((file) => [file.slice(cwd.length + 1), readFileSync(file, 'utf8')]))
    },
  }
}

/** Checks one document against another, and that each witness is written by one side and refused by the other. */
export async function compare(old, now, args = '') {
  const { cwd, json } = project({ 'old.yaml': old, 'new.yaml': now })
  const result = await json(`check new.yaml --against old.yaml ${args}`)
  for (const { event, witness } of result.errors.filter((finding) => 'witness' in finding)) {
    const [a, b] = ['old.yaml', 'new.yaml'].map((file) => {
      const events = loadContracts(join(cwd, file)).contracts.flatMap((contract) => contract.events)
      return (events.find(({ name }) => name === event) ?? events[0]).payload.schema
    })
    const shows = (writer, reader) => compileSchema(producerSchema(writer))(witness) && !compileSchema(reader)(witness)
    expect(shows(a, b) || shows(b, a), `${JSON.stringify(witness)} shows no break`).toBe(true)
  }
  return result
}

export function docsPage(name: string) {
  return readFileSync(new URL(`../../docs/${name}.md`, import.meta.url), 'utf8')
}

export function blocksOf(text: string, language: string) {
  return [...text.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\`$`, 'gms'))].map(([, block]) => block)
}
