import { describe, expect, test } from 'vitest'
import { asyncapi, compare, integer, object, orders, string } from './support.js'

const field = (schema) => object({ x: schema })
const number = { type: 'number' }
const tagged = (kind, properties = {}, required = []) =>
  object({ kind: { const: kind }, ...properties }, { required: ['kind', ...required] })
const [card, bank] = [
  tagged('card', { last4: string, holder: string }),
  tagged('bank', { iban: string, holder: string }),
]
const when = (then) =>
  object({ kind: string, vat: string }, { if: { properties: { kind: { const: 'firm' } }, required: ['kind'] }, then })

// Who breaks: old consumers (forward), new consumers of old events (backward), both, or only the additive promise.
const BREAKS = [
  [
    'a new field is required by another',
    field(string),
    object({ x: string, y: string }, { dependencies: { x: ['y'] } }),
    'backward',
    'field-required /y',
  ],
  ['a field is forbidden', field(string), field(false), 'backward', 'schema-changed /x'],
  [
    'a field of another type joins a map',
    object({ x: string }, { additionalProperties: string }),
    object({ x: string, y: integer }, { additionalProperties: string }),
    'both',
    'open-object /y',
  ],
  [
    'a required field is added',
    field(string),
    object({ x: string, y: string }, { required: ['y'] }),
    'backward',
    'field-required /y',
  ],
  [
    'a required field is added with a default',
    field(string),
    object({ x: string, y: { ...string, default: '' } }, { required: ['y'] }),
    'backward',
    'field-required /y',
  ],
  [
    'an optional field becomes required',
    field(string),
    object({ x: string }, { required: ['x'] }),
    'backward',
    'field-required /x',
  ],
  [
    'a required field becomes optional',
    object({ x: string }, { required: ['x'] }),
    field(string),
    'forward',
    'field-optional /x',
  ],
  ['a field becomes nullable', field(string), field({ type: ['string', 'null'] }), 'forward', 'type-changed /x'],
  [
    'a field becomes nullable, as OpenAPI says it',
    field(string),
    field({ ...string, nullable: true }),
    'forward',
    'type-changed /x',
  ],
  [
    'a field is retyped',
    field({ ...string, format: 'uuid', minLength: 3 }),
    field({ ...integer, minimum: 3 }),
    'both',
    'type-changed /x',
  ],
  [
    'an enum is retyped',
    field({ ...string, enum: ['a'] }),
    field({ ...integer, enum: [1] }),
    'both',
    'type-changed /x',
  ],
  [
    'an object becomes a string',
    field(object({ a: string }, { required: ['a'] })),
    field(string),
    'both',
    'type-changed /x',
  ],
  ['integer becomes number', field(integer), field(number), 'forward', 'type-changed /x'],
  ['number becomes integer', field(number), field(integer), 'backward', 'type-changed /x'],
  ['an optional field is removed', object({ x: string, y: string }), field(string), 'additive', 'field-removed /y'],
  [
    'a required field is removed',
    object({ x: string, y: string }, { required: ['y'] }),
    field(string),
    'forward',
    'field-removed /y',
  ],
  [
    'a field is removed from a closed object',
    object({ x: string, y: string }, { additionalProperties: false }),
    object({ x: string }, { additionalProperties: false }),
    'backward',
    'field-removed /y',
  ],
  [
    'the last field is removed, which opens the object',
    field(string),
    { type: 'object' },
    'forward',
    'field-removed /x',
  ],
  [
    'a field is removed from one branch and kept in another',
    { oneOf: [card, bank] },
    { oneOf: [tagged('card', { last4: string }), bank] },
    'additive',
    'field-removed /holder',
  ],
  [
    'a field is removed from the values of a map',
    { type: 'object', additionalProperties: object({ a: string, b: string }) },
    { type: 'object', additionalProperties: object({ a: string }) },
    'additive',
    'field-removed /*/b',
  ],
  ['an enum gains a value', field({ enum: ['a'] }), field({ enum: ['a', 'b'] }), 'forward', 'enum-changed /x'],
  ['an enum loses a value', field({ enum: ['a', 'b'] }), field({ enum: ['a'] }), 'backward', 'enum-changed /x'],
  ['a constant changes', field({ const: 'a' }), field({ const: 'b' }), 'both', 'enum-changed /x'],
  [
    'an extensible enum is closed, without a value that it had',
    field({ ...string, 'x-extensible-enum': ['a', 'b'] }),
    field({ ...string, enum: ['a'] }),
    'backward',
    'enum-changed /x',
  ],
  ['a union gains a branch', { oneOf: [card] }, { oneOf: [card, bank] }, 'forward', 'union-changed'],
  [
    'a union loses a branch',
    { oneOf: [card, bank, tagged('cash', { change: integer }, ['change'])] },
    { oneOf: [card, bank] },
    'backward',
    'union-changed',
  ],
  [
    'a field of one branch is retyped',
    { oneOf: [card, bank] },
    { oneOf: [card, tagged('bank', { iban: integer, holder: string })] },
    'both',
    'type-changed /iban',
  ],
  [
    'a maximum rises',
    field({ ...integer, maximum: 9 }),
    field({ ...integer, maximum: 10 }),
    'forward',
    'bound-changed /x',
  ],
  [
    'a minimum turns exclusive',
    field({ ...number, minimum: 0 }),
    field({ ...number, exclusiveMinimum: 0 }),
    'backward',
    'bound-changed /x',
  ],
  ['a length is limited', field(string), field({ ...string, maxLength: 5 }), 'backward', 'bound-changed /x'],
  ['a length is freed', field({ ...string, minLength: 1 }), field(string), 'forward', 'bound-changed /x'],
  [
    'a step gets finer',
    field({ ...number, multipleOf: 0.1 }),
    field({ ...number, multipleOf: 0.01 }),
    'forward',
    'bound-changed /x',
  ],
  [
    'items must be unique',
    field({ type: 'array' }),
    field({ type: 'array', uniqueItems: true }),
    'backward',
    'bound-changed /x',
  ],
  [
    'a pattern widens',
    field({ ...string, pattern: '^[a-z]+$' }),
    field({ ...string, pattern: '^[a-z0-9]+$' }),
    'forward',
    'pattern-changed /x',
  ],
  [
    'a pattern narrows',
    field({ ...string, pattern: '^\\w+$' }),
    field({ ...string, pattern: '^\\d+$' }),
    'backward',
    'pattern-changed /x',
  ],
  ['a format is added', field(string), field({ ...string, format: 'email' }), 'backward', 'format-changed /x'],
  ['a format is dropped', field({ ...string, format: 'uuid' }), field(string), 'forward', 'format-changed /x'],
  [
    'a format widens',
    field({ ...integer, format: 'int32' }),
    field({ ...integer, format: 'int64' }),
    'forward',
    'format-changed /x',
  ],
  [
    'a format that nothing checks is replaced',
    field({ ...string, format: 'sku' }),
    field({ ...string, format: 'ean' }),
    'both',
    'format-changed /x',
  ],
  ['a value is excluded', field(string), field({ ...string, not: { const: 'none' } }), 'backward', 'schema-changed /x'],
  ['a condition asks for more', when({}), when({ required: ['vat'] }), 'backward', 'field-required /vat'],
  [
    'a field joins a closed object',
    object({ x: string }, { additionalProperties: false }),
    object({ x: string, y: string }, { additionalProperties: false }),
    'forward',
    'closed-object /y',
  ],
  [
    'a field joins an open object',
    object({ x: string }, { additionalProperties: true }),
    object({ x: string, y: object({ a: string }, { required: ['a'] }) }, { additionalProperties: true }),
    'backward',
    'open-object /y',
  ],
  [
    'the items of an array are retyped',
    field({ type: 'array', items: string }),
    field({ type: 'array', items: integer }),
    'both',
    'type-changed /x/0',
  ],
]

describe.each(BREAKS)('when %s', (_name, old, now, who, expected) => {
  test(`the gate reports it once, and each mode judges it for itself`, async () => {
    const { code, breaks, errors } = await compare(orders(old), orders(now))
    expect([code, breaks]).toEqual([1, [expected]])
    expect(errors[0]).toMatchObject({ event: 'OrderCreated', file: 'new.yaml' })
    expect(/^Breaks old consumers/m.test(errors[0].message)).toBe(who !== 'backward')
    expect(errors[0].message.includes('new consumers replaying')).toBe(who === 'backward' || who === 'both')
    expect('witness' in errors[0]).toBe(who !== 'additive' && !JSON.stringify(old).includes('sku'))
    const fails = { full: who !== 'additive', forward: /forward|both/.test(who), backward: /backward|both/.test(who) }
    for (const [mode, failing] of Object.entries(fails)) {
      expect((await compare(orders(old), orders(now), `--mode ${mode}`)).code, mode).toBe(failing ? 1 : 0)
    }
  })
})

test.each([
  ['an optional field', field(string), object({ x: string, y: string }), ['field-added /y']],
  [
    'an optional object with required fields',
    field(string),
    object({ x: string, y: object({ a: string }, { required: ['a'] }) }),
    ['field-added /y'],
  ],
  [
    'an optional field in the items of an array',
    field({ type: 'array', items: field(string) }),
    field({ type: 'array', items: object({ x: string, y: string }) }),
    ['field-added /x/0/y'],
  ],
  [
    'an optional field in one branch',
    { oneOf: [card, bank] },
    { oneOf: [tagged('card', { last4: string, holder: string, iban: integer }), bank] },
    ['field-added /iban'],
  ],
  [
    'an optional field in one part of allOf',
    { allOf: [field(string), object({ y: string })] },
    { allOf: [field(string), object({ y: string, z: string })] },
    ['field-added /z'],
  ],
  [
    'an optional field in a nullable object',
    field({ anyOf: [field(string), { type: 'null' }] }),
    field({ anyOf: [object({ x: string, y: string }), { type: 'null' }] }),
    ['field-added /x/y'],
  ],
  [
    'a value of an extensible enum',
    field({ ...string, 'x-extensible-enum': ['a'] }),
    field({ ...string, 'x-extensible-enum': ['a', 'b'] }),
    ['enum-extended /x'],
  ],
  [
    'allOf flattened',
    { allOf: [field(string), object({ y: string })] },
    object({ y: string, x: string }),
    ['compatible-change'],
  ],
  ['a union reordered', { oneOf: [card, bank] }, { anyOf: [bank, card] }, ['compatible-change']],
  [
    'an enum written as a union',
    field({ enum: ['a', 'b'] }),
    field({ oneOf: [{ const: 'b' }, { const: 'a' }] }),
    ['compatible-change'],
  ],
  [
    'a nullable type written as a union',
    field({ type: ['string', 'null'], format: 'date' }),
    field({ anyOf: [{ ...string, format: 'date' }, { type: 'null' }] }),
    ['compatible-change'],
  ],
  [
    'common fields lifted out of the branches',
    { oneOf: [card, bank] },
    { ...object({ holder: string }), oneOf: [tagged('card', { last4: string }), tagged('bank', { iban: string })] },
    ['compatible-change'],
  ],
  [
    'an object closed to what producers never wrote',
    field(string),
    object({ x: string }, { additionalProperties: false }),
    ['compatible-change'],
  ],
])('%s passes, and is listed', async (_name, old, now, notes) => {
  expect(await compare(orders(old), orders(now))).toMatchObject({ code: 0, notes })
})

test('descriptions, examples, order, syntax and what is behind a $ref are no change at all', async () => {
  const old = orders(object({ a: { enum: ['x', 'y'] }, b: field(string) }, { required: ['a', 'b'] }))
  const now = `asyncapi: 2.6.0
info: { title: Orders, version: 9.0.0, description: Reworded }
channels:
  orders:
    subscribe:
      message: { $ref: '#/components/messages/OrderCreated' }
components:
  schemas:
    Inner: { type: object, description: Moved here, properties: { x: { type: string, examples: [hello] } } }
  messages:
    OrderCreated:
      payload:
        required: [b, a]
        properties: { b: { $ref: '#/components/schemas/Inner' }, a: { enum: [y, x], deprecated: true } }
        type: object
`
  expect(await compare(old, now)).toMatchObject({ code: 0, findings: [] })
})

test('a union whose branches differ only in format is no change of format', async () => {
  const x = { anyOf: [{ ...string, format: 'sku' }, string] }
  expect(await compare(orders(field(x)), orders(object({ x, y: string })))).toMatchObject({
    code: 0,
    notes: ['field-added /y'],
  })
})

test('fields that are named like annotations are still compared', async () => {
  const [old, now] = [string, integer].map((type) => orders(object({ description: type, default: type, 'x-a': type })))
  expect((await compare(old, now)).breaks).toEqual([
    'type-changed /default',
    'type-changed /description',
    'type-changed /x-a',
  ])
})

test('every schema passes against itself, overlapping unions and back-references included', async () => {
  const hard = [
    { anyOf: [field(string), object({ y: integer }), { type: 'object' }] },
    field({ ...string, pattern: '^(a+)-\\1$' }),
  ]
  for (const schema of [...hard, ...BREAKS.flatMap(([, old, now]) => [old, now])]) {
    expect(await compare(orders(schema), orders(schema))).toMatchObject({ code: 0, findings: [] })
  }
})

test('each of several breaks is reported at its own line, with the path, who breaks and the way out', async () => {
  const contract = (price: string, more: string) => `asyncapi: 3.0.0
info: { title: Orders, version: '1' }
channels:
  orders:
    messages:
      OrderCreated:
        payload:
          type: object
          properties:
            lines: { type: array, items: { $ref: '#/components/schemas/Line' } }
components:
  schemas:
    Line:
      type: object
      properties:
        product:
          type: object
          required: [${more}]
          properties:
            price:
              type: ${price}
            ${more}: { type: string }
`
  const { errors } = await compare(contract('integer', 'sku'), contract('string', 'code'))
  expect(errors.map(({ rule, pointer, line }) => [rule, pointer, line]).sort()).toEqual([
    ['field-removed', '/lines/0/product/sku', 19],
    ['field-required', '/lines/0/product/code', 22],
    ['type-changed', '/lines/0/product/price', 21],
  ])
  for (const { message } of errors) expect(message).toMatch(/^OrderCreated: .*\nBreaks .*\nFix: .*OrderCreatedV2/)
})

test('a break inside a cycle, or in a schema used twice, is found once', async () => {
  const node = { $ref: '#/components/schemas/Node' }
  const tree = (label) =>
    orders(object({ left: node, right: node }), {
      components: { schemas: { Node: object({ label, children: { type: 'array', items: node } }) } },
    })
  expect((await compare(tree(string), tree(string))).findings).toEqual([])
  expect((await compare(tree(string), tree(integer))).breaks).toEqual([
    expect.stringMatching(/^type-changed \/(left|right)\/label$/),
  ])
})

test('a keyword beside a $ref applies', async () => {
  const limited = (maxLength) =>
    orders(field({ $ref: '#/components/schemas/Id', maxLength }), { components: { schemas: { Id: string } } })
  expect((await compare(limited(8), limited(9))).breaks).toEqual(['bound-changed /x'])
})

test('the mode is part of the contract, and --mode overrides it', async () => {
  const [old, now] = [integer, number].map((type) => orders(field(type), { 'x-compatibility': 'backward' }))
  expect(await compare(old, now)).toMatchObject({ code: 0, notes: ['type-changed /x'] })
  expect((await compare(old, now, '--mode full')).code).toBe(1)
})

describe('with the payload left alone', () => {
  const payload = object({ id: string, other: string }, { required: ['id', 'other'] })
  const event = (message = {}, document = {}) =>
    asyncapi({ OrderCreated: { payload, 'x-key': '/id', ...message } }, document)
  const headers = (properties, more = {}) => ({ headers: object(properties, more) })
  const kafkaKey = (key) => ({ 'x-key': undefined, bindings: { kafka: { key } } })

  test.each([
    ['topic-changed', event(), event({}, { topic: 'other' })],
    ['key-changed', event(), event({ 'x-key': '/other' })],
    ['key-changed', event(), event({ 'x-key': undefined })],
    ['key-changed', event(kafkaKey(string)), event(kafkaKey(integer))],
    ['event-type-changed', event(), asyncapi({ OrderPlaced: { payload, 'x-key': '/id' } })],
    ['content-type-changed', event(), event({}, { defaultContentType: 'application/vnd.x+json' })],
    ['event-type-changed', event(), event(headers({ ce_type: { const: 'order.created' } }))],
  ])('%s fails in every mode', async (rule, old, now) => {
    for (const mode of ['additive', 'full', 'backward', 'forward']) {
      expect((await compare(old, now, `--mode ${mode}`)).breaks).toEqual([rule])
    }
  })

  test('headers are checked like payloads', async () => {
    const tenant = event(headers({ tenant: string }))
    expect(await compare(event(), tenant)).toMatchObject({ code: 0, notes: ['field-added /tenant'] })
    expect((await compare(tenant, event(headers({ tenant: string, region: string })))).code).toBe(0)
    for (const now of [
      event(),
      event(headers({ tenant: integer })),
      event(headers({ tenant: string }, { required: ['tenant'] })),
    ]) {
      expect((await compare(tenant, now)).breaks).toEqual(['header-changed /tenant'])
    }
  })

  test('a removed event fails only the additive mode', async () => {
    const both = asyncapi({ OrderCreated: { payload }, OrderPaid: { payload } })
    expect((await compare(both, orders(payload))).errors).toMatchObject([{ rule: 'event-removed', event: 'OrderPaid' }])
    expect((await compare(both, orders(payload), '--mode full')).code).toBe(0)
    expect(await compare(orders(payload), both)).toMatchObject({ code: 0, notes: ['event-added'] })
  })
})

test.each([
  [object({ a: string }, { required: ['b'], additionalProperties: false })],
  [object({ a: { ...integer, minimum: 1.2, maximum: 1.8 } }, { required: ['a'] })],
  [object({ a: { ...string, enum: [1] } }, { required: ['a'] })],
  [{ oneOf: [field(string), field(string)] }],
  [object({ a: string }, { minProperties: 2 })],
])('an event that no producer could write is an error, even unchanged: %j', async (schema) => {
  expect((await compare(orders(schema), orders(schema))).breaks).toEqual(['event-unwritable'])
})

describe('in a large graph of definitions', () => {
  const size = 600
  const ref = (at) => ({ $ref: `#/components/schemas/S${at % size}` })
  // Each refers to the next, so the longest way is through all of them. The first also refers to the last but two.
  const graph = (last) => {
    const schemas = Array.from({ length: size }, (_, at) => {
      const own = object({ next: ref(at + 1), ...(at === 0 && { skip: ref(size - 3) }), ...(at === size - 1 && last) })
      return [`S${at}`, { allOf: [object({ id: string }), own] }]
    })
    return { ...orders(ref(0)), components: { schemas: Object.fromEntries(schemas) } }
  }

  test('a new optional field passes', async () => {
    expect((await compare(graph({ x: string }), graph({ x: string, y: string }))).errors).toEqual([])
  })

  test('a break is shown by the shortest way to it', async () => {
    const { errors } = await compare(graph({ x: string }), graph({ x: integer }))
    expect(errors).toMatchObject([{ rule: 'type-changed', pointer: '/skip/next/next/x' }])
  })
})

test('a oneOf whose branches match together is a warning against itself, and an error once it is new or changed', async () => {
  const overlapping = (more) => orders({ oneOf: [object({ a: string }), object({ b: string, ...more })] })
  const same = await compare(overlapping(), overlapping())
  expect([same.code, same.findings]).toMatchObject([0, [{ rule: 'event-unwritable', severity: 'warning' }]])
  expect((await compare(overlapping(), overlapping({ c: string }))).breaks).toContain('event-unwritable')
  expect((await compare(asyncapi({}), overlapping())).breaks).toEqual(['event-unwritable'])
  const empty = orders({ type: 'string', minLength: 2, maxLength: 1 })
  expect((await compare(empty, empty)).breaks).toEqual(['event-unwritable'])
})
