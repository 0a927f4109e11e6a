import { describe, expect, test } from 'vitest'
import { defineShape } from '../../src/contract/shape.js'
import { exampleWarnings } from '../../src/schema/examples.js'
import { loadContracts } from '../../src/schema/load.js'
import { codeOf } from '../codegen/support.js'
import { tempFolder } from '../support/cli.js'
import { documentOf, errorsOf, eventsOf, warningsOf } from './support.js'

const payload = { type: 'object', required: ['id'], properties: { id: { type: 'string' } } }
const message = (name: string) => ({ $ref: `#/components/messages/${name}` })
const info = { title: 'Orders', version: '1' }
const wire = (document: unknown) => eventsOf({ 'a.json': document }).map(({ name, type }) => `${name} ${type}`)

describe('one service in AsyncAPI 2.6 and in 3.0', () => {
  const traits = [{ $ref: '#/components/messageTraits/common' }]
  const components = {
    messages: { created: { traits, payload }, paid: { name: 'order.paid', traits, payload }, audit: { payload } },
    messageTraits: {
      common: { 'x-key': '/id', headers: { type: 'object', properties: { tenant: { type: 'string' } } } },
    },
  }
  const bindings = { kafka: { topic: 'shop.orders' } }
  const v2 = {
    asyncapi: '2.6.0',
    info,
    components,
    channels: {
      orders: { bindings, subscribe: { message: { oneOf: [message('created'), message('paid')] } } },
      'audit.{region}': {
        parameters: { region: { schema: { type: 'string', enum: ['eu'] } } },
        publish: { message: message('audit') },
      },
      'user/signedup': { subscribe: { operationId: 'onSignUp', message: { payload } } },
    },
  }
  const v3 = {
    asyncapi: '3.0.0',
    info,
    components,
    channels: {
      a: { address: 'orders', bindings, messages: { first: message('created'), second: message('paid') } },
      b: { address: 'audit.{region}', parameters: { region: { enum: ['eu'] } }, messages: { audit: message('audit') } },
      c: { address: 'user/signedup', messages: { 'onSignUp.message': { payload } } },
    },
    operations: {
      a: { action: 'send', channel: { $ref: '#/channels/a' } },
      b: { action: 'receive', channel: { $ref: '#/channels/b' }, messages: [{ $ref: '#/channels/b/messages/audit' }] },
      c: { action: 'send', channel: { $ref: '#/channels/c' } },
    },
  }

  test('gives the same code', () => {
    expect(codeOf({ 'a.json': v3 })).toBe(codeOf({ 'a.json': v2 }))
  })

  test.for([v2, v3])('routes each message, in $asyncapi', (document) => {
    expect(eventsOf({ 'a.json': document }).map((e) => [e.name, e.type, e.topics, e.key, e.actions].join(' '))).toEqual(
      [
        'Created Created shop.orders /id send',
        'OrderPaid order.paid shop.orders /id send',
        'Audit Audit audit.{region}  receive',
        'UserSignedup UserSignedup user/signedup  send',
      ],
    )
  })
})

test('a trait wins in AsyncAPI 2 and loses in 3, and headers merge through references', () => {
  const own = {
    payload,
    summary: 'own',
    headers: { $ref: '#/components/schemas/Own' },
    traits: [{ summary: 'trait', headers: { properties: { a: { maxLength: 2 }, b: {} } } }],
  }
  const components = { schemas: { Own: { type: 'object', properties: { a: { type: 'string', maxLength: 1 } } } } }
  const [two] = eventsOf({
    'a.json': { asyncapi: '2.0.0', channels: { a: { publish: { message: own } } }, components },
  })
  const [three] = eventsOf({ 'a.json': documentOf({ A: own }, { components }) })
  const headers = (maxLength) => ({ type: 'object', properties: { a: { type: 'string', maxLength }, b: {} } })
  expect([two.description, two.headers.schema]).toEqual(['trait', headers(2)])
  expect([three.description, three.headers.schema]).toEqual(['own', headers(1)])
})

describe('the type on the wire', () => {
  test('survives a move to components or to a file', () => {
    const expected = ['OrderCreated OrderCreated']
    expect(wire(documentOf({ orderCreated: { payload } }))).toEqual(expected)
    expect(
      wire(
        documentOf(
          { orderCreated: message('OrderCreated') },
          { components: { messages: { OrderCreated: { payload } } } },
        ),
      ),
    ).toEqual(expected)
    const [moved] = eventsOf({ 'a.json': documentOf({ orderCreated: { $ref: 'm.json' } }), 'm.json': { payload } })
    expect(moved.type).toBe('OrderCreated')
  })

  test('is the one that a header or a CloudEvent fixes', () => {
    const headers = {
      required: ['ce_type', 'ce_id', 'tenant'],
      properties: { ce_type: { enum: ['com.shop.a'] }, tenant: {} },
    }
    const envelope = {
      properties: { specversion: {}, id: {}, source: {}, type: { const: 'com.shop.b' }, data: payload },
    }
    const [a, b] = eventsOf({
      'a.json': documentOf(
        {
          A: { name: 'a', headers: { $ref: '#/components/schemas/H' }, payload },
          B: { payload: { allOf: [envelope] } },
        },
        { components: { schemas: { H: headers } } },
      ),
    })
    expect([a.type, a.cloudEvent, b.type, b.cloudEvent]).toEqual(['com.shop.a', false, 'com.shop.b', true])
    const shape = defineShape(() => a.headers.schema)
    expect([shape.checkWrite({ tenant: 't' }), shape.checkWrite({})?.pointer]).toEqual([undefined, '/tenant'])
  })

  test('is kept by messages of one name on different topics, whose names do not depend on their order', () => {
    const [a, b] = [{ messages: { Failed: { payload } } }, { messages: { Failed: { payload } } }]
    expect(wire({ asyncapi: '3.0.0', channels: { a, b } })).toEqual(['AFailed Failed', 'BFailed Failed'])
    expect(wire({ asyncapi: '3.0.0', channels: { b, a } })).toEqual(['BFailed Failed', 'AFailed Failed'])
  })

  test('differs between messages of one name on one topic', () => {
    const document = documentOf({ PaidV2: { name: 'Paid', payload }, Paid: { name: 'Paid', payload } })
    expect(wire(document)).toEqual(['PaidV2 PaidV2', 'Paid Paid'])
    expect(warningsOf({ 'a.json': document })).toEqual([expect.stringContaining('duplicate-type')])
  })
})

test('one message on several channels is one event, which requires the parameters that they all have', () => {
  const on = (address: string) => ({ address, messages: { m: message('Dim') } })
  const events = eventsOf({
    'a.json': {
      asyncapi: '3.1.0',
      channels: { a: on('a.{id}'), b: on('{city}.{id}') },
      components: { messages: { Dim: { payload } } },
    },
  })
  expect(events).toMatchObject([{ topics: ['a.{id}', '{city}.{id}'], parameters: { schema: { required: ['id'] } } }])
})

test('a reply gives replies and refusals, also through a channel in another file', () => {
  const operations = {
    charge: {
      action: 'receive',
      channel: { $ref: '#/channels/requests' },
      messages: [{ $ref: '#/channels/requests/messages/Charge' }],
      reply: { channel: { $ref: '#/channels/replies' } },
    },
  }
  const replies = { messages: { Charged: { payload }, Declined: { 'x-refusal': true, payload } } }
  const [request, reply] = eventsOf({
    'a.json': { asyncapi: '3.0.0', channels: { requests: { $ref: 'requests.json' }, replies }, operations },
    'requests.json': { address: 'payments', messages: { Charge: { payload } } },
  })
  expect(request).toMatchObject({
    topics: ['payments'],
    replies: ['Charged'],
    refusals: ['Declined'],
    actions: ['receive'],
  })
  expect(reply.actions).toEqual(['send'])
})

test.for([
  ['id', /such as \/id/],
  ['/idd', /Did you mean "id"/],
  ['/at', /object or a list/],
] as const)('the key %s is refused', ([key, expected]) => {
  const keyed = { 'x-key': key, payload: { properties: { id: {}, at: { type: 'object' } } } }
  expect(errorsOf({ 'a.json': documentOf({ A: keyed }) })).toEqual([expect.stringMatching(expected)])
})

test('other versions and modes are refused', () => {
  expect(errorsOf({ 'a.yaml': 'asyncapi: 1.2.0\n' })[0]).toMatch(/unsupported-version/)
  expect(errorsOf({ 'a.json': documentOf({}, { 'x-compatibility': 'none' }) })[0]).toMatch(
    /additive, full, backward, forward/,
  )
})

test('a bad example is a warning that names the field', () => {
  const examples = [{ payload: { id: 'a' } }, { payload: { id: 1 } }]
  const { contracts } = loadContracts(tempFolder({ 'a.json': documentOf({ A: { payload, examples } }) }))
  expect(exampleWarnings(contracts)).toMatchObject([{ severity: 'warning', event: 'A', pointer: '/id' }])
})
