import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { asyncapi, integer, object, orders, project, string } from './support.js'

const contract = (amount, folder = 'schemas') => ({
  [`${folder}/orders.json`]: orders(object({ total: { $ref: '../shared types/é.json' } })),
  'shared types/é.json': object({ amount }),
})

test('a git ref is read whole, $refs included, and not from the working tree', async () => {
  const { check, commit } = project()
  commit(contract(integer))
  commit()
  for (const path of ['schemas', 'schemas/orders.json']) {
    expect(await check(contract(integer), `${path} --against HEAD~1`)).toMatchObject({ code: 0, findings: [] })
    expect((await check(contract(string), `${path} --against main`)).breaks).toEqual(['type-changed /total/amount'])
  }
})

test('a symbolic link is followed within the commit', async () => {
  const { cwd, check, commit } = project({
    'real/id.json': object({ id: string }),
    'schemas/orders.json': orders({ $ref: './link/id.json' }),
  })
  symlinkSync('../real', join(cwd, 'schemas/link'))
  commit()
  expect((await check({ 'real/id.json': object({ id: integer }) }, '--against HEAD')).breaks).toEqual([
    'type-changed /id',
  ])
})

test('a folder is compared document by document', async () => {
  const trips = asyncapi({ TripBooked: { payload: object({}) } }, { title: 'Trips', topic: 'trips' })
  const { check } = project({ 'old/orders.json': orders(object({ id: string })), 'old/trips.json': trips })
  const now = { 'schemas/orders.json': orders(object({ id: integer })) }
  expect((await check(now, '--against old')).breaks).toEqual(['event-removed', 'type-changed /id'])
  expect((await check(now, 'schemas/orders.json --against old')).breaks).toEqual(['type-changed /id'])
})

test('two plain schemas are one event, whatever their files are called', async () => {
  const { json } = project({ 'v1.json': object({ id: string }) })
  const against = (schema) => json('check v2.json --against v1.json', { 'v2.json': schema })
  expect(await against(object({ id: string, a: string }))).toMatchObject({ code: 0, notes: ['field-added /a'] })
  expect((await against(object({ id: integer }))).breaks).toEqual(['type-changed /id'])
  expect((await against(object({ id: string }, { 'x-topic': 'elsewhere' }))).breaks).toEqual(['topic-changed'])
})

test('a plain schema with a new title is another event type, in any mode', async () => {
  const { json } = project({ 'v1.json': object({}, { title: 'A' }), 'v2.json': object({}, { title: 'B' }) })
  expect((await json('check v2.json --against v1.json --mode full')).breaks).toEqual(['event-type-changed'])
})

test('a missing or unreadable baseline is exit 2, never a pass', async () => {
  const { check, commit, json } = project({ ...contract(integer), 'broken.yaml': 'a: [', 'empty/readme.txt': '' })
  expect((await check({}, '--against main')).code).toBe(2)
  commit({ 'schemas/orders.json': '{' })
  for (const baseline of ['mian', 'origin/main', 'HEAD~5', 'old/*.yaml', 'broken.yaml', 'empty', 'HEAD', '--all']) {
    const { code, errors } = await check(contract(integer), `--against=${baseline}`)
    expect([code, errors[0].message], baseline).toEqual([2, expect.stringContaining('baseline')])
  }
  expect((await json('check --against=')).code).toBe(2)
  expect((await json('check nowhere --against HEAD')).code).toBe(2)
})

test('a contract that the commit lacks is new, unless it was only moved', async () => {
  const { check, commit } = project()
  commit()
  expect(await check(contract(integer, 'before'), 'before --against HEAD')).toMatchObject({
    code: 0,
    notes: ['contract-new'],
  })
  commit()
  expect((await check({ before: undefined, ...contract(string) }, '--against HEAD')).breaks).toEqual([
    'type-changed /total/amount',
  ])
})

test('a contract that was deleted since the commit fails', async () => {
  const { check, commit } = project()
  commit(contract(integer))
  expect(await check({ schemas: undefined }, '--against HEAD')).toMatchObject({ code: 1, breaks: ['event-removed'] })
})

test('a registry that was deleted since the commit fails', async () => {
  const { check, commit, publish } = project()
  await publish(contract(integer))
  commit()
  expect((await check({ 'schemas/.eventseal': undefined }, '--against HEAD')).breaks).toEqual(['registry-damaged'])
})

test('records hold against a baseline too, with or without published versions', async () => {
  const { check, commit, run } = project()
  commit({ 'schemas/orders.json': asyncapi({ A: { payload: object({ id: string }) }, B: { payload: object({}) } }) })
  const retyped = (id) => ({ 'schemas/orders.json': asyncapi({ A: { payload: object({ id }) } }) })
  await run('accept --event A --against HEAD --reason Numeric', retyped(integer))
  await run('retire --event B --against HEAD --reason Unused')
  expect((await check({}, '--against HEAD')).code).toBe(0)
  expect((await check(retyped({ type: 'boolean' }), '--against HEAD')).breaks).toEqual(['type-changed /id'])
})
