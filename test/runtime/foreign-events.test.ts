import Database from 'better-sqlite3'
import { expect, test } from 'vitest'
import { defineEvent } from '../../src/contract.js'
import { freshWorld, onEachStore } from '../support/runtime.js'
import { Stepped, stepMessage } from '../support/steps.js'

async function consume(kind, messages, type = Stepped) {
  const { service, broker, brokerFile, logs } = await freshWorld(kind)
  const shop = service()
  const seen = []
  shop.consumer('billing').on(type, (event) => seen.push(event))
  await broker.topics()
  // Straight into the log, since no eventseal producer would write these.
  const log = new Database(brokerFile)
  const insert = log.prepare(
    "INSERT INTO eventseal_log (topic, timestamp, key, headers, value) VALUES ('steps', 1, ?, ?, ?)",
  )
  for (const { key = null, headers = {}, value } of messages) insert.run(key, JSON.stringify(headers), value)
  log.close()
  await shop.start()
  await shop.drain()
  return { shop, seen, logs }
}

onEachStore('bad messages', (kind) => {
  test('are parked at once with their bytes and cause, and the consumer goes on', async () => {
    const bad = [
      [{ ...stepMessage('a1'), value: '{"secret' }, 'is not JSON'],
      [{ ...stepMessage('b1'), value: null }, 'tombstone'],
      [{ ...stepMessage('c1'), value: Buffer.from([0x22, 0xff, 0x00, 0x22]) }, 'UTF-8'],
      [{ ...stepMessage('d1'), value: '{"key":"d","n":"secret"}' }, '/n'],
      [stepMessage('e1', { ce_id: undefined }), 'lacks its id'],
      [stepMessage('f1', { ce_id: ['x', 'y'] }), 'repeats the header ce_id'],
      [stepMessage('g1', { ce_id: 'x'.repeat(10_000) }), 'id that is not text'],
      [stepMessage('h1', { ce_id: 'a\0b' }), 'id that is not text'],
      [{ key: `\0${'k'.repeat(10_000)}`, value: '{"other":1}' }, 'fits none of Stepped, Jumped'],
      [{ value: '{"key":"i","n":1,"height":1}' }, 'fits each of Stepped, Jumped'],
      [{ value: '['.repeat(100_000) }, 'is not JSON'],
    ]
    const { shop, seen, logs } = await consume(kind, [...bad.map(([message]) => message), stepMessage('z1')])
    expect(seen.map(({ id }) => id)).toEqual(['z1'])
    const parked = (await Promise.all((await shop.parked.list()).map(({ id }) => shop.parked.show(id)))).flat()
    expect(parked).toHaveLength(bad.length)
    for (const [{ value }, cause] of bad) {
      const same = parked.filter((each) =>
        value === null ? each.value === null : each.value && Buffer.from(value).equals(each.value),
      )
      expect(same).toMatchObject([{ code: 'EVENT_INVALID', attempts: 1, error: expect.stringContaining(cause) }])
    }
    expect(JSON.stringify([logs, await shop.parked.list()])).not.toContain('secret')
  })
})

test('structured-mode CloudEvents and bare JSON reach handlers', async () => {
  const cloudEvent = (id, rest) => JSON.stringify({ specversion: '1.0', id, source: '/crm', type: 'Stepped', ...rest })
  const headers = { 'content-type': 'application/cloudevents+json; charset=utf-8' }
  const { seen, shop } = await consume('sqlite', [
    { headers, value: cloudEvent('1', { time: '2020-01-01T00:00:00Z', data: { key: 'a', n: 1 } }) },
    { headers, value: cloudEvent('1', { data: { key: 'a', n: 1 } }) },
    { headers, value: cloudEvent('2', { data_base64: btoa('{"key":"a","n":2}') }) },
    { value: cloudEvent('3', { data: { key: 'a', n: 3 } }) },
    { value: '{"key":"a","n":4,"added":true}' },
    { value: '{"key":"a","n":4}' },
    { value: '{"key":"a","height":1}' },
    stepMessage('a9', { ce_type: 'Unheard' }),
    { ...stepMessage('a8', { ce_type: 'Unheard' }), value: 'not even JSON' },
  ])
  expect(seen.map(({ data }) => data.n)).toEqual([1, 2, 3, 4, 4])
  expect(seen[0]).toMatchObject({ source: '/crm', time: new Date('2020-01-01T00:00:00Z'), sequence: undefined })
  expect(shop.counts).toMatchObject({ duplicate: 1, unhandled: 3, parked: 0 })
})

test('a contract that describes the whole CloudEvent gets the whole of it', async () => {
  const Whole = defineEvent({
    name: 'Whole',
    topic: 'steps',
    cloudEvent: true,
    payload: { type: 'object', required: ['specversion', 'data'], properties: { data: { type: 'integer' } } },
  })
  const body = { specversion: '1.0', id: '1', source: '/crm', type: 'com.example.any', data: 7 }
  const { seen } = await consume('sqlite', [{ value: JSON.stringify(body) }], Whole)
  expect(seen).toMatchObject([{ id: '1', data: body }])
})
