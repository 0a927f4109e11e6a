import { createServer } from 'node:http'
import { fileURLToPath } from 'node:url'
import { expect, onTestFinished, test } from 'vitest'
import { backtracksExponentially } from '../../src/compat/lint/backtracking.js'
import { asyncapi, object, orders, project, string } from './support.js'

const keyed = { 'x-key': '/id', payload: object({ id: string }, { required: ['id'] }) }
const rulesOf = async (tree, args = '') => (await project(tree).json(`lint ${args}`)).findings.map(({ rule }) => rule)

test('the project’s own contracts have no error, and are published', async () => {
  const schemas = fileURLToPath(new URL('../../schemas', import.meta.url))
  expect((await project().json(`lint ${schemas}`)).errors).toEqual([])
  expect((await project().check({}, `${schemas} --require-published`)).errors).toEqual([])
})

test.each([
  '^(a+)+$',
  '^(a|a)*$',
  '^(a|aa)+$',
  '^(\\w+\\s?)*$',
  '^(.*,)*x$',
  '^([a-z]*)*$',
  '^(a{1,3})+$',
  '^(?=(a+)+$)',
  '(x+x+)+y',
  '^(\\d+){1,50}$',
])('%s can blow up', (pattern) => expect(backtracksExponentially(pattern)).toBe(true))

test.each([
  '^a+$',
  '^[a-z]+(-[a-z]+)*$',
  '^(\\d{1,3}\\.){3}\\d{1,3}$',
  '^([0-9a-f]{2})+$',
  '^(ab|ac)*$',
  '^[^@]+@[^@]+\\.[a-z]+$',
  '^(a+)-\\1$',
  '^(/[^/]+)+$',
  '^\\p{L}+( \\p{L}+)*$',
  '^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==)?$',
])('%s cannot', (pattern) => expect(backtracksExponentially(pattern)).toBe(false))

test('a name is a command only if it opens with a verb and nothing in it has happened', async () => {
  const names = ['SendEmail', 'CreateOrderV2', 'ChargeFailed', 'RequestSent', 'BookLent', 'OrderCreated', 'Heartbeat']
  const { findings } = await project({
    'schemas/a.json': asyncapi(Object.fromEntries(names.map((name) => [name, keyed]))),
  }).json('lint')
  expect(findings.map(({ rule, event }) => `${rule} ${event}`)).toEqual([
    'command-name SendEmail',
    'command-name CreateOrderV2',
  ])
})

test('a request and its reply may be named as they like, and need no key', async () => {
  const channel = (name, message) => ({ address: name, messages: { [message]: { payload: keyed.payload } } })
  const document = {
    ...asyncapi({}),
    channels: { ask: channel('ask', 'SendEmail'), answer: channel('answer', 'SendResult') },
    operations: {
      send: { action: 'send', channel: { $ref: '#/channels/ask' }, reply: { channel: { $ref: '#/channels/answer' } } },
    },
  }
  expect(await rulesOf({ 'schemas/a.json': document })).toEqual([])
})

test('a misspelt keyword is a finding for lint, stops check, and is a warning with --lenient', async () => {
  const { json } = project({ 'schemas/a.json': orders({ ...object({ id: string }), requried: ['id'] }) })
  const codes = []
  for (const args of ['lint', 'check', 'lint --lenient', 'check --lenient']) {
    const { code, findings } = await json(args)
    expect(findings.map(({ rule }) => rule)).toContain('misspelt-keyword')
    codes.push(code)
  }
  expect(codes).toEqual([1, 2, 0, 0])
})

test('a fault against the specification is placed in the file that holds it', async () => {
  const tree = {
    'schemas/a.json': asyncapi({ OrderCreated: { $ref: './part %231.yaml' } }),
    'schemas/part #1.yaml': 'payload: {}\ntags: [orders]\n',
  }
  const { errors } = await project(tree).json('lint')
  expect(errors).toContainEqual(
    expect.objectContaining({ rule: 'invalid-asyncapi', file: 'schemas/part #1.yaml', line: 2 }),
  )
})

test('a fault in an AsyncAPI 2 message is blamed on its own field only', async () => {
  const document = {
    asyncapi: '2.6.0',
    info: { title: 'A', version: '1' },
    channels: { a: { subscribe: { message: { name: 'Happened', ...keyed, colour: 'red' } } } },
  }
  const { errors } = await project({ 'schemas/a.json': document }).json('lint')
  expect(errors.map(({ message }) => message)).toEqual([expect.stringContaining('"colour"')])
})

test('no command fetches a $ref, not even one that only the parser would follow', async () => {
  let requests = 0
  const server = createServer((_request, response) => response.end(`{"n":${++requests}}`))
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))
  onTestFinished(() => void server.close())
  const url = `http://127.0.0.1:${server.address().port}`
  const message = {
    ...keyed,
    payload: { $ref: `${url}/id.json` },
    externalDocs: { $ref: `${url}/docs.json` },
    'x-more': { $ref: `${url}/x.json` },
  }
  const { json, run } = project({
    'schemas/a.json': asyncapi({ OrderCreated: message }),
    'vendor/id.json': keyed.payload,
  })
  expect((await json('lint')).breaks).toEqual(['remote-ref'])
  for (const command of ['lint', 'publish', 'check']) await json(`${command} --map ${url}/id.json=vendor/id.json`)
  await run('docs --out site', { 'package.json': { eventseal: { map: { [`${url}/`]: 'vendor' } } } })
  expect(requests).toBe(0)
})

test.each([3, 60])('among %i events, the one bad example is a warning for check', async (count) => {
  const message = (at) => [
    `Event${at}`,
    { ...keyed, examples: [{ payload: { id: 'a' } }, { payload: { id: at === 2 ? 0 : 'b' } }] },
  ]
  const messages = Object.fromEntries(Array.from({ length: count }, (_, at) => message(at)))
  const { code, findings } = await project({ 'schemas/a.json': asyncapi(messages) }).check()
  expect(findings.filter(({ severity }) => severity !== 'info')).toMatchObject([
    { rule: 'invalid-example', event: 'Event2', pointer: '/id' },
  ])
  expect(code).toBe(0)
})

test('an example on which a pattern backtracks does not hang a check', async () => {
  const payload = object({ id: { type: 'string', pattern: '^(a+)+$' } })
  const examples = [{ payload: { id: `${'a'.repeat(60)}!` } }]
  const { findings } = await project({ 'schemas/a.json': asyncapi({ Noted: { payload, examples } }) }).json('check')
  expect(findings).toContainEqual(expect.objectContaining({ message: expect.stringContaining('takes too long') }))
})
