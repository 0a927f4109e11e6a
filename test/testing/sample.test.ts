import { defineEvent } from 'eventseal/contract'
import { createKit, sample } from 'eventseal/testing'
import { expect, test } from 'vitest'
import { events, OrderCancelled, OrderCreated } from '../../generated/index.js'

const method = (kind: string, field: string, pattern: string) => ({
  type: 'object',
  required: ['kind', field],
  properties: { kind: { const: kind }, [field]: { type: 'string', pattern } },
})
const Paid = defineEvent({
  name: 'Paid',
  topic: 'paid',
  payload: { oneOf: [method('card', 'last4', '^\\d{4}$'), method('bank', 'iban', '^NL\\d{2}$')] },
})

test('every event has samples that a producer can publish', async () => {
  const kit = createKit()
  for (const type of events) for (let count = 0; count < 3; count++) await kit.publish(type, kit.sample(type))
  await kit.settle()
  expect(kit.published(...events)).toHaveLength(3 * events.length)
})

test('a seed gives one payload, and a kit gives another key each time', () => {
  expect(sample(OrderCreated)).toEqual(sample(OrderCreated, undefined, { seed: 1 }))
  expect(sample(OrderCreated)).not.toEqual(sample(OrderCreated, undefined, { seed: 2 }))
  const keys = (kit) => Array.from({ length: 300 }, () => kit.sample(OrderCancelled).orderId)
  const first = keys(createKit())
  expect(new Set(first).size).toBe(300)
  expect(keys(createKit())).toEqual(first)
})

test('overrides are merged into objects, replace arrays and remove fields', () => {
  const plain = sample(OrderCreated)
  const lines = [{ productId: 'p', quantity: 9, unitPrice: plain.total }]
  const { note: _, ...rest } = plain
  expect(sample(OrderCreated, { total: { amount: 7 }, lines, note: undefined })).toStrictEqual({
    ...rest,
    total: { amount: 7, currency: plain.total.currency },
    lines,
  })
})

test("overriding a union's tag picks its branch", () => {
  for (let seed = 1; seed <= 8; seed++) {
    expect(sample(Paid, { kind: 'bank' }, { seed })).toEqual({ kind: 'bank', iban: expect.stringMatching(/^NL\d\d$/) })
  }
})

test.each([
  [{ total: { amount: 1.5 } }, '/total/amount'],
  [{ orderId: undefined }, 'orderId'],
  [{ orderID: 'o-1' }, 'orderID'],
])('overrides that break the contract are refused: %j', (overrides, place) => {
  expect(() => sample(OrderCreated, overrides)).toThrow(place)
})

test('an event with no valid payload is named', () => {
  const Never = defineEvent({ name: 'Never', topic: 't', payload: { type: 'integer', minimum: 2, maximum: 1 } })
  expect(() => sample(Never)).toThrow('No payload of Never')
})
