import { cpSync, renameSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { eventseal, writeTree } from '../support/cli.js'
import { asyncapi, integer, object, orders, project, string } from './support.js'

const FILE = 'schemas/orders.json'
const having = (properties, more = {}) => ({ [FILE]: orders(object({ id: string, ...properties }, more)) })
const event = (type = string) => ({ payload: object({ id: type }) })

async function published(...trees) {
  const folder = project()
  for (const tree of trees) await folder.publish(tree)
  return folder
}

describe('publish', () => {
  test('calls a new contract new, and CI asks for it to be published', async () => {
    const { check, publish } = project(having({}))
    expect(await check()).toMatchObject({ code: 0, notes: ['contract-new'] })
    expect((await check({}, '--require-published')).breaks).toEqual(['unpublished'])
    await publish()
    expect(await check({}, '--require-published')).toMatchObject({ code: 0, findings: [] })
    expect(await check(having({ a: string }))).toMatchObject({ code: 0, notes: ['field-added /a', 'unpublished'] })
    expect((await check({}, '--require-published')).breaks).toEqual(['unpublished'])
  })

  test('is repeatable, anywhere, and never rewrites a version', async () => {
    const [one, other] = [await published(having({})), await published(having({}))]
    const first = one.registry()
    expect(other.registry()).toEqual(first)
    await one.publish(having({}, { description: 'Reworded' }))
    expect(one.registry()).toEqual(first)
    await one.publish(having({ a: string }))
    const [name, content] = Object.entries(first)[0]
    expect(one.registry()[name]).toBe(content)
  })

  test('writes nothing for any document if one of them breaks, or is not valid AsyncAPI', async () => {
    const { json, registry } = await published(having({ a: string }))
    const before = registry()
    const trips = asyncapi({ TripBooked: event() }, { title: 'Trips', topic: 'trips' })
    expect((await json('publish', { ...having({ a: integer }), 'schemas/a.json': trips })).code).toBe(1)
    const invalid = await json('publish', {
      ...having({ a: string }),
      'schemas/a.json': { ...trips, info: { title: 'Trips' } },
    })
    expect(invalid.breaks).toEqual(['invalid-asyncapi'])
    expect(registry()).toEqual(before)
  })

  test('writes nothing if one document cannot be written', async () => {
    const tree = {
      'schemas/a.json': orders(object({})),
      'schemas/sub/b.json': asyncapi({ B: event() }),
      'schemas/.eventseal/sub': 'in the way',
    }
    const { json, registry } = project(tree)
    expect((await json('publish')).code).toBe(2)
    expect(Object.keys(registry())).toEqual(['schemas/.eventseal/sub'])
  })

  test('generate refuses a contract that fails the gate', async () => {
    const { json } = await published(having({ a: string }))
    expect((await json('generate --out generated', having({ a: integer }))).breaks).toEqual(['type-changed /a'])
    expect((await json('generate --out generated', having({ a: string, b: string }))).code).toBe(0)
  })
})

describe('the past that is checked', () => {
  test('is every version, not only the last', async () => {
    const full = (properties) => ({
      [FILE]: orders(object({ id: string, ...properties }), { 'x-compatibility': 'full' }),
    })
    const { check } = await published(full({ a: string }), full({}), full({ b: string }))
    const { breaks, errors } = await check(full({ a: integer, b: integer }))
    expect(breaks).toEqual(['type-changed /a', 'type-changed /b'])
    expect(errors.map(({ message }) => /against (.*)\)/.exec(message)[1]).sort()).toEqual(['version 1', 'version 3'])
  })

  test('is proved again when the mode gets stricter', async () => {
    const backward = (type) => ({ [FILE]: orders(object({ id: { type } }), { 'x-compatibility': 'backward' }) })
    const { check } = await published(backward('integer'), backward('number'))
    expect((await check()).code).toBe(0)
    expect((await check({}, '--mode full')).breaks).toEqual(['type-changed /id'])
    expect((await check({ [FILE]: orders(object({ id: { type: 'number' } })) })).breaks).toEqual(['type-changed /id'])
  })

  test('reports every event that uses a changed shared file', async () => {
    const uses = { payload: object({ total: { $ref: './money.json' } }) }
    const messages = { OrderCreated: uses, OrderPaid: uses, OrderShipped: event() }
    const { check } = await published({ [FILE]: asyncapi(messages), 'schemas/money.json': object({ amount: integer }) })
    const { errors } = await check({ 'schemas/money.json': object({ amount: string }) })
    expect(errors.map(({ event, file }) => [event, file])).toEqual([
      ['OrderCreated', 'schemas/money.json'],
      ['OrderPaid', 'schemas/money.json'],
    ])
  })

  test('is the same by the folder and by the file', async () => {
    const nested = (type) => ({
      'schemas/a/b.json': orders(object({ id: type })),
      'schemas/plain.json': object({ id: type }),
    })
    const byFolder = await published(nested(string))
    const byFile = project(nested(string))
    await byFile.run('publish schemas/a/b.json')
    await byFile.run('publish schemas/plain.json')
    for (const { check } of [byFolder, byFile]) {
      expect((await check(nested(integer))).errors).toHaveLength(2)
      for (const path of ['schemas/a', 'schemas/a/b.json', 'schemas/plain.json']) {
        expect((await check({}, path)).breaks).toEqual(['type-changed /id'])
      }
    }
  })

  test('outlives a deleted file, even the last one', async () => {
    const { check, run } = await published(having({}))
    expect(await check({ [FILE]: undefined })).toMatchObject({ code: 1, breaks: ['event-removed'] })
    expect((await check({}, FILE)).code).toBe(1)
    await run('retire --event OrderCreated --reason Gone')
    expect((await check({}, '--require-published')).code).toBe(0)
  })

  test('follows a renamed file', async () => {
    const { cwd, check, publish, registry } = await published(having({ a: string }))
    renameSync(join(cwd, FILE), join(cwd, 'schemas/sales.yaml'))
    expect(await check({}, '--require-published')).toMatchObject({ code: 0, findings: [] })
    const broken = { 'schemas/sales.yaml': having({ a: integer })[FILE] }
    for (const path of ['schemas', 'schemas/sales.yaml'])
      expect((await check(broken, path)).breaks).toEqual(['type-changed /a'])
    await publish({ 'schemas/sales.yaml': having({ a: string, b: string })[FILE] })
    expect(Object.keys(registry()).filter((path) => !path.includes('/sales.yaml/'))).toEqual([])
    expect((await check(broken)).breaks).toEqual(['field-removed /b', 'type-changed /a'])
  })

  test('follows an event into another document', async () => {
    const full = { 'x-compatibility': 'full' }
    const moved = (payload, more = {}) => ({
      [FILE]: asyncapi({ OrderCreated: event() }),
      'schemas/payments.json': asyncapi({ OrderPaid: { payload } }, { title: 'Payments', ...full, ...more }),
    })
    const old = { OrderCreated: event(), OrderPaid: { payload: object({ id: string, a: string }) } }
    const { check, publish } = await published({ [FILE]: asyncapi(old) })
    expect((await check(moved(object({ id: integer })))).breaks).toEqual(['type-changed /id'])
    expect((await check(moved(object({ id: string }), { topic: 'payments' }))).breaks).toEqual(['topic-changed'])
    await publish(moved(object({ id: string })))
    for (const path of ['schemas', FILE, 'schemas/payments.json']) expect((await check({}, path)).code).toBe(0)
    for (const path of ['schemas', 'schemas/payments.json']) {
      expect((await check(moved(object({ id: string, a: integer })), path)).breaks).toEqual(['type-changed /a'])
    }
  })

  test('keeps two documents’ events of one name apart', async () => {
    const other = (messages) => ({ 'schemas/trips.json': asyncapi(messages, { title: 'Trips', topic: 'trips' }) })
    const { check } = await published({
      [FILE]: asyncapi({ Failed: event() }),
      ...other({ Failed: event(integer), Left: event() }),
    })
    expect((await check()).findings).toEqual([])
    expect((await check(other({ Left: event() }))).breaks).toEqual(['event-removed'])
  })
})

describe('a deliberate break', () => {
  test('passes as a new event beside the old', async () => {
    const { check } = await published({ [FILE]: asyncapi({ OrderCreated: event() }) })
    expect((await check({ [FILE]: asyncapi({ OrderCreated: event(), OrderCreatedV2: event(integer) }) })).code).toBe(0)
  })

  test('passes once accepted, and the record covers no other break and no other outcome', async () => {
    const limit = (maximum, b = string) => having({ a: { ...integer, maximum }, b })
    const { check, run, publish, registry } = await published(limit(10))
    await run('accept --event OrderCreated --reason Bigger-orders', limit(20))
    expect(Object.values(registry()).join()).toContain('Bigger-orders')
    expect((await check()).notes).toContain('break-accepted /a')
    expect((await check(limit(20, integer))).breaks).toEqual(['type-changed /b'])
    expect((await check(limit(30))).breaks).toEqual(['bound-changed /a'])
    await publish(limit(20))
    expect((await check(limit(30))).breaks).toEqual(['bound-changed /a'])
    expect((await check(having({ a: { ...integer, maximum: 20 }, b: string, c: string }))).code).toBe(0)

    const record = Object.keys(registry()).find((path) => path.includes('accepted-break'))
    expect((await check({ ...limit(20), [record]: undefined })).breaks).toEqual(['bound-changed /a'])
  })

  test('is accepted one at a time, and only with a reason', async () => {
    const { cwd, check, run } = await published(having({ a: string, b: string }))
    await check(having({}))
    const several = await eventseal(cwd, 'accept --event OrderCreated --reason Unused')
    expect([several.code, several.stderr]).toEqual([2, expect.stringContaining('--rule field-removed --pointer /b')])
    expect((await eventseal(cwd, ['accept', '--event', 'OrderCreated', '--pointer', '/a', '--reason', ' '])).code).toBe(
      2,
    )
    await run('accept --event OrderCreated --pointer /a --reason Unused')
    expect((await check()).breaks).toEqual(['field-removed /b'])
  })

  test('does not free a removed field’s name for another type', async () => {
    const { check, run, publish } = await published(having({ a: string }))
    await run('accept --event OrderCreated --reason Unused', having({}))
    await publish()
    const { errors } = await check(having({ a: integer }))
    expect(errors).toMatchObject([{ rule: 'type-changed', message: expect.stringContaining('against version 1)') }])
    await publish(having({ a: string }))
    expect((await check(having({}))).breaks).toEqual(['field-removed /a'])
  })
})

describe('retiring', () => {
  test.each([
    [
      'closed-object',
      false,
      /Delete `additionalProperties: false` and publish; retire the closed version .* then add the field/,
    ],
    [
      'open-object',
      true,
      /Delete `additionalProperties: true`.* publish; retire the open version .* then add the field/,
    ],
  ])('the path that %s spells out passes', async (rule, additionalProperties, path) => {
    const { check, publish, run } = await published(having({}, { additionalProperties }))
    const { errors } = await check(having({ a: string }, { additionalProperties }))
    expect(errors).toMatchObject([{ rule, message: expect.stringMatching(path) }])
    await publish(having({}))
    expect((await check(having({ a: string }))).breaks).toEqual([`${rule} /a`])
    await run('retire --version 1 --reason Upgraded')
    await publish()
    expect((await check(having({ a: integer }))).breaks).toEqual(['type-changed /a'])
  })

  test('versions of one event leaves the others guarded, and the latest cannot be retired', async () => {
    const both = (more, closed) => {
      const payload = object({ id: string, ...more }, closed ? { additionalProperties: false } : {})
      return { [FILE]: asyncapi({ A: { payload }, B: { payload } }) }
    }
    const { cwd, check, run } = await published(both({}, true), both({}, false))
    await run('retire --event A --before 2 --reason Upgraded')
    expect((await check(both({ a: string }, false))).errors).toMatchObject([{ event: 'B' }])
    for (const args of ['--version 2', '--version 7', '--before 3', '--event C', '']) {
      expect((await eventseal(cwd, `retire ${args} --reason Why`)).code, args).toBe(2)
    }
  })

  test('an event lets it go, and frees its name only once it has gone', async () => {
    const withB = (type) => ({ [FILE]: asyncapi({ A: event(), ...(type && { B: event(type) }) }) })
    const { check, publish, run } = await published(withB(string))
    await run('retire --event B --reason Replaced')
    expect((await check(withB(integer))).breaks).toEqual(['type-changed /id'])
    await publish(withB(undefined))
    await publish(withB(integer))
    expect((await check(withB(undefined))).breaks).toEqual(['event-removed'])
  })
})

describe('the files of the registry', () => {
  const three = () => published(having({}), having({ a: string }), having({ a: string, b: string }))

  test('cannot be edited or deleted unnoticed', async () => {
    const { cwd, json, registry } = await three()
    const sound = registry()
    expect(Object.keys(sound)).toHaveLength(4)
    for (const [path, text] of Object.entries(sound)) {
      for (const damaged of [undefined, '', text.replace(/string|000/, 'number'), `<<<<<<< ours\n${text}`]) {
        for (const command of ['check', 'publish']) {
          expect(await json(command, { [path]: damaged })).toMatchObject({ code: 2, breaks: ['registry-damaged'] })
          writeTree(cwd, sound)
        }
      }
    }
  })

  test('survive CRLF, a byte-order mark and a formatter that sorts keys', async () => {
    const { check, registry } = await three()
    const sorted = (_key, value) =>
      value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort().reverse()) : value
    const reformatted = Object.entries(registry()).map(([path, text]) => {
      const formatted = path.endsWith('.json') ? JSON.stringify(JSON.parse(text), sorted, '\t') : text
      return [path, `\ufeff${formatted.replaceAll('\n', '\r\n')}`]
    })
    expect(await check(Object.fromEntries(reformatted), '--require-published')).toMatchObject({ code: 0, findings: [] })
  })

  test('ask for an upgrade if a later release wrote them', async () => {
    const { check, registry } = await published(having({}))
    const [path, text] = Object.entries(registry())[0]
    expect(await check({ [path]: text.replace('"format": 1', '"format": 2') })).toMatchObject({
      code: 2,
      breaks: ['registry-format'],
    })
  })

  test('merge cleanly from two branches that each publish, and both versions stay guarded', async () => {
    const { check, commit, git, publish, registry } = await published(having({}))
    commit()
    for (const [branch, added] of [
      ['left', { a: string }],
      ['right', { b: string }],
    ]) {
      git('switch', '--quiet', '--create', branch, 'main')
      await publish(having(added))
      commit(having({}))
    }
    git('merge', '--quiet', '--no-edit', 'left')
    expect((await check(having({ a: string }))).breaks).toEqual(['field-removed /b'])
    expect((await check(having({ b: string }))).breaks).toEqual(['field-removed /a'])
    expect((await check(having({ a: string, b: string }), '--require-published')).breaks).toEqual(['unpublished'])
    await publish()
    expect(await check({}, '--require-published')).toMatchObject({ code: 0, findings: [] })
    expect(Object.keys(registry()).map((path) => /\/(latest-)?\d{4}/.exec(path)[0])).toEqual([
      '/0001',
      '/0002',
      '/0002',
      '/0003',
      '/latest-0003',
    ])
  })

  test('in format 1 are read by this release', async () => {
    const { cwd, check, run } = project()
    cpSync(new URL('../fixtures/registry-format-1', import.meta.url), join(cwd, 'schemas'), { recursive: true })
    expect(await check({}, '--require-published')).toMatchObject({ code: 0, findings: [] })
    expect(await run('history')).toBe(`OrderCreated (schemas/orders.json)
  version 1
    Added.
    Retired, in version 1: Every consumer has upgraded.
  version 2
    Its schema changed, compatibly.
  version 3
    /note was removed.
    /total was added.
    Accepted as a break of /note: It was never sent.
OrderPrinted (schemas/orders.json)
  versions 1-2
    Added.
    Retired, in version 1: Every consumer has upgraded.
  removed
    Retired: Nothing prints.
`)
    expect((await check(having({ note: integer }))).breaks).toEqual(['field-removed /total', 'type-changed /note'])
  })
})
