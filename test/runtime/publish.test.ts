import { expect, test } from 'vitest'
import { defineEvent } from '../../src/contract.js'
import { outbox } from '../../src/stores/tables.js'
import { freshWorld, onEachStore } from '../support/runtime.js'
import { messagesOn, Noted, publishSteps, Stepped, stepsOn } from '../support/steps.js'

async function started(kind = 'sqlite') {
  const world = await freshWorld(kind)
  const service = world.service()
  await service.start()
  const publish = (...args) => service.transaction((tx) => service.publish(tx, ...args))
  return { ...world, service, publish }
}

onEachStore('publishing', (kind) => {
  test('an event is sent if and only if its transaction commits, and a rollback leaves no gap', async () => {
    const { service, broker } = await started(kind)
    await publishSteps(service, 'a1')
    const undone = service.transaction(async (tx) => {
      await service.publish(tx, Stepped, { key: 'a', n: 2 })
      throw new Error('changed my mind')
    })
    await expect(undone).rejects.toThrow('changed my mind')
    await publishSteps(service, 'a3 b1')
    await service.drain()
    const sent = (await messagesOn(broker, 'steps')).map(({ key, headers }) => `${key}#${headers.ce_keysequence}`)
    expect(sent.sort()).toEqual(['a#1', 'a#2', 'b#1'])
    expect((await stepsOn(broker)).filter((step) => step[0] === 'a')).toEqual(['a1', 'a3'])
  })

  test('the broker gets the published bytes', async () => {
    const { service, broker, publish } = await started(kind)
    const payloads = [{ z: '\0', a: '\ud800', m: '😀' }, null, [], '', 1e21]
    for (const payload of payloads) await publish(Noted, payload, { key: 'k' })
    await service.drain()
    expect((await messagesOn(broker, 'notes')).map(({ value }) => value)).toEqual(
      payloads.map((each) => JSON.stringify(each)),
    )
  })

  test('publishers that take the same keys in opposite orders all commit, in sequence', async () => {
    const { service, broker } = await started(kind)
    const publishTo = (keys) =>
      service.transaction(async (tx) => {
        for (const key of keys) await service.publish(tx, Stepped, { key, n: 0 })
      })
    await Promise.all(Array.from({ length: 20 }, (_, i) => publishTo(i % 2 ? 'ab' : 'ba')))
    await service.drain()
    const ofA = (await messagesOn(broker, 'steps')).filter(({ key }) => key === 'a')
    expect(ofA.map(({ headers }) => Number(headers.ce_keysequence))).toEqual(
      Array.from({ length: 20 }, (_, i) => i + 1),
    )
  })
})

test('an event goes out as a binary-mode CloudEvent', async () => {
  const { service, broker, publish } = await started()
  const id = await publish(Stepped, { key: 'a', n: 1 }, { headers: { tenant: 'acme', hops: 2 } })
  await service.drain()
  expect(await messagesOn(broker, 'steps')).toMatchObject([{ key: 'a', value: '{"key":"a","n":1}' }])
  expect((await messagesOn(broker, 'steps'))[0].headers).toEqual({
    'content-type': 'application/json',
    ce_specversion: '1.0',
    ce_id: id,
    ce_source: 'shop',
    ce_type: 'Stepped',
    ce_time: expect.stringMatching(/^\d{4}-.*Z$/),
    ce_keysequence: '1',
    tenant: 'acme',
    hops: '2',
  })
})

const cyclic = {}
cyclic.self = cyclic

test.each([
  ['a wrong type', { key: 'a', n: 'secret' }, '/n'],
  ['a missing field', { key: 'a' }, '/n'],
  ['an undeclared field', { key: 'a', n: 1, password: 'secret' }, '/password'],
  ['NaN', { key: 'a', n: 1, note: Number.NaN }, '/note'],
  ['a bigint', { key: 'a', n: 1, note: [1n] }, '/note/0'],
  ['a Map', { key: 'a', n: 1, note: new Map([['secret', 1]]) }, '/note'],
  ['an invalid Date', { key: 'a', n: 1, note: new Date('never') }, '/note'],
  ['undefined in an array', { key: 'a', n: 1, note: [undefined] }, '/note/0'],
  ['a cycle', { key: 'a', n: 1, note: cyclic }, '/note/self'],
  ['a key with NUL', { key: 'secret\0', n: 1 }, '/key'],
  ['a huge key', { key: 'secret'.repeat(200), n: 1 }, '/key'],
])('%s is refused by field, before anything is written', async (_, data, pointer) => {
  const { service, store } = await started()
  const error = await service.transaction((tx) =>
    service
      .publishAll(tx, [
        { type: Stepped, data: { key: 'a', n: 1 } },
        { type: Stepped, data },
      ])
      .catch((error) => error),
  )
  expect(error).toMatchObject({ name: 'ContractViolationError', event: 'Stepped' })
  expect(error.message).toContain(pointer)
  expect(error.message).not.toContain('secret')
  expect(await store.rows().count(outbox, {})).toBe(0)
})

test("what is validated is the serialised form, and the caller's object stays as it was", async () => {
  const { service, broker, publish } = await started()
  const Dated = defineEvent({
    name: 'Dated',
    topic: 'notes',
    payload: { type: 'object', properties: { at: { type: 'string', format: 'date-time' }, box: { type: 'object' } } },
  })
  await expect(publish(Dated, { box: new Date(0) })).rejects.toThrow('/box')
  await publish(Dated, Object.freeze({ at: new Date(0), box: undefined }))
  await service.drain()
  expect((await messagesOn(broker, 'notes'))[0].value).toBe('{"at":"1970-01-01T00:00:00.000Z"}')
})

test("a payload over the broker's limit is refused at publish, counted in bytes", async () => {
  const { publish } = await started()
  await expect(publish(Noted, 'é'.repeat(500_000))).rejects.toMatchObject({ code: 'EVENT_TOO_LARGE' })
  await expect(publish(Noted, 'e'.repeat(990_000))).resolves.toBeTypeOf('string')
})

test('topic parameters and typed headers reach a handler as they were published', async () => {
  const Measured = defineEvent({
    name: 'Measured',
    topic: 'lamps.{lamp}.measured',
    payload: { type: 'number' },
    parameters: { type: 'object', required: ['lamp'], properties: { lamp: { type: 'string' } } },
    headers: { type: 'object', required: ['hops'], properties: { hops: { type: 'integer' }, tag: { type: 'string' } } },
  })
  const service = (await freshWorld('sqlite')).service()
  const seen = []
  service.consumer('meter').on(Measured, ({ topic, parameters, headers }) => seen.push({ topic, parameters, headers }))
  await service.start()
  const publish = (options) => service.transaction((tx) => service.publish(tx, Measured, 1, options))
  const headers = { hops: 3, tag: '7' }
  await expect(publish({ headers })).rejects.toMatchObject({ code: 'PARAMETERS_INVALID' })
  await expect(publish({ headers, parameters: { lamp: 'a.b' } })).rejects.toThrow('separators')
  await expect(publish({ parameters: { lamp: 'a' } })).rejects.toMatchObject({ code: 'HEADERS_INVALID' })
  await expect(publish({ headers, parameters: { lamp: 'a' }, topic: 'other' })).rejects.toMatchObject({
    code: 'TOPIC_INVALID',
  })
  await publish({ headers, parameters: { lamp: '12' } })
  await service.drain()
  expect(seen).toEqual([{ topic: 'lamps.12.measured', parameters: { lamp: '12' }, headers }])
})

test("a caller cannot forge eventseal's own headers, or contradict the contract's key", async () => {
  const { publish } = await started()
  await expect(publish(Noted, 1, { headers: { ce_id: 'x' } })).rejects.toThrow('is set by eventseal')
  await expect(publish(Stepped, { key: 'a', n: 1 }, { key: 'b' })).rejects.toMatchObject({ code: 'KEY_INVALID' })
})
