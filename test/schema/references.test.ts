import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { defineShape } from '../../src/contract/shape.js'
import { loadContracts } from '../../src/schema/load.js'
import { eventseal, tempFolder } from '../support/cli.js'
import { documentOf, errorsOf, eventsOf, shapeOf, warningsOf } from './support.js'

const SPLIT = {
  'api.json': documentOf({ Created: { payload: { $ref: 'events/created.json' } } }),
  'events/created.json': { type: 'object', properties: { total: { $ref: '../shared/types/money.json' } } },
  'shared/types/money.json': { type: 'integer' },
}

test('a missing file is named, with the file that refers to it', () => {
  const { 'shared/types/money.json': _, ...rest } = SPLIT
  expect(errorsOf(rest)).toEqual([
    expect.stringMatching(/^events\/created.json:5:7 dangling-ref .*: shared\/types\/money.json/),
  ])
})

test('every read goes through the given files', () => {
  const stored = new Map(
    Object.entries(SPLIT).map(([path, value]) => [`/nowhere/${path}`, Buffer.from(JSON.stringify(value))]),
  )
  const files = {
    kind: (path) => (stored.has(path) ? ('file' as const) : undefined),
    list: () => [],
    read: (path) => stored.get(path),
  }
  const loaded = loadContracts('/nowhere/api.json', { files })
  expect(loaded.files).toEqual([...stored.keys()])
  expect(Object.keys(loaded.contracts[0].events[0].payload.schema.$defs)).toEqual(['Created', 'Money'])
})

test.for(['my types/a#b.json', 'my%20types/a%23b.json', 'my types/a#b.json#', '.\\my types\\a#b.json'])(
  '%s finds its file',
  ($ref) => {
    const [event] = eventsOf({
      'api.json': documentOf({ A: { payload: { $ref } } }),
      'my types/a#b.json': { const: 7 },
    })
    expect(Object.values(event.payload.schema.$defs)).toEqual([{ const: 7 }])
  },
)

test('a dangling pointer gets a suggestion, and is only a warning where no event depends on it', () => {
  const components = { schemas: { Money: {} } }
  const broken = { $ref: '#/components/schemas/Mony' }
  expect(errorsOf({ 'a.json': documentOf({ A: { payload: broken } }, { components }) })[0]).toMatch(
    /Did you mean "Money"/,
  )
  expect(
    warningsOf({ 'a.json': documentOf({ A: { payload: {} } }, { components, servers: { a: broken } }) })[0],
  ).toMatch(/dangling-ref/)
})

test('recursive schemas and a repeated $id load and validate', () => {
  const part = { $id: 'https://example.com/part', type: 'object', properties: { n: { type: 'integer' } } }
  const tree = { $ref: '#/components/schemas/Tree' }
  const events = eventsOf({
    'api.json': documentOf(
      { A: { payload: { properties: { x: part, y: part, tree } } }, B: { payload: part } },
      {
        components: { schemas: { Tree: { type: 'object', properties: { children: { type: 'array', items: tree } } } } },
      },
    ),
  })
  const [a, b] = events.map((event) => defineShape(() => event.payload.schema))
  expect(a.checkWrite({ x: { n: 1 }, tree: { children: [{ children: [] }] } })).toBeUndefined()
  expect(a.checkRead({ tree: { children: [{ children: [3] }] } })?.pointer).toBe('/tree/children/0/children/0')
  expect(b.checkRead({ n: 'x' })?.pointer).toBe('/n')
})

test('a schema that is only itself is refused', () => {
  const refs = { a: { $ref: '#/definitions/b' }, b: { allOf: [{ $ref: '#/definitions/a' }] } }
  expect(errorsOf({ 'a.json': { $ref: '#/definitions/a', definitions: refs } })[0]).toMatch(/circular-ref/)
  expect(errorsOf({ 'a.json': { $ref: '#' } })[0]).toMatch(/circular-ref/)
  expect(errorsOf({ 'a.json': documentOf({ A: { $ref: '#/channels/orders/messages/A' } }) })[0]).toMatch(/circular-ref/)
  expect(errorsOf({ 'a.json': documentOf({ A: { oneOf: [{ $ref: '#/channels/orders/messages/A' }] } }) })[0]).toMatch(
    /circular-ref/,
  )
})

test('keywords beside a $ref apply', () => {
  const shape = shapeOf({ $ref: '#/components/schemas/Code', maxLength: 3 }, { Code: { type: 'string' } })
  expect(['abc', 'abcd', 1].map((value) => shape.checkRead(value)?.problem)).toEqual([
    undefined,
    'must have at most 3 characters',
    'must be a string',
  ])
})

test('anchors, $ids of neighbours and the definitions of a pasted schema are found', () => {
  const shape = shapeOf({
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    properties: { a: { $ref: '#/$defs/a' }, b: { $ref: '#small' } },
    $defs: { a: { const: 1 }, b: { $anchor: 'small', maximum: 2 } },
  })
  expect([{ a: 1, b: 2 }, { a: 2 }, { b: 3 }].map((value) => shape.checkRead(value)?.pointer)).toEqual([
    undefined,
    '/a',
    '/b',
  ])

  const tree = {
    'order.json': { $id: 'https://example.com/s/order', type: 'object', properties: { total: { $ref: 'amount' } } },
    'money.json': { $id: 'https://example.com/s/amount', type: 'integer' },
  }
  expect(eventsOf(tree).map(({ name }) => name)).toEqual(['Order'])
  expect(errorsOf(tree, {}, 'order.json')).toEqual([])
})

test('a URL is never fetched, by any command, and can be mapped to a file', async () => {
  let connections = 0
  const server = createServer((_, response) => response.end('{}')).on('connection', () => connections++)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`
  const folder = tempFolder({
    'schemas/api.json': documentOf({ A: { payload: { $ref: `${base}money.json` } } }),
    'vendor/money.json': { type: 'integer' },
  })

  for (const command of ['generate --out out', 'check', 'publish', 'lint', 'docs --out site']) {
    const { code, stderr } = await eventseal(folder, command)
    expect([code, stderr], command).toEqual([2, expect.stringContaining(`--map ${base}money.json=`)])
  }
  for (const urlMap of [
    { [base]: join(folder, 'vendor') },
    { [`${base}money.json`]: join(folder, 'vendor/money.json') },
  ]) {
    const [{ events }] = loadContracts(join(folder, 'schemas'), { urlMap }).contracts
    expect(events[0].payload.schema.$defs).toEqual({ Money: { type: 'integer' } })
  }
  expect(connections).toBe(0)
})

test('a description may be a Markdown file, but no other file is copied into one', () => {
  const described = ($ref: string) => documentOf({ A: { description: { $ref }, payload: {} } })
  expect(eventsOf({ 'a.json': described('a.md'), 'a.md': '# Sent\r\nwhen: done' })[0].description).toBe(
    '# Sent\nwhen: done',
  )
  expect(eventsOf({ 'a.json': described('.env'), '.env': 'TOKEN=secret' })[0].description).toBeUndefined()
})
