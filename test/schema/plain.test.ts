import { expect, test } from 'vitest'
import { documentOf, errorsOf, eventsOf, warningsOf } from './support.js'

const object = { type: 'object', properties: { id: { type: 'string' } } }
const names = (tree) => eventsOf(tree).map(({ name }) => name)

test('a schema file is an event, named by its title or its file', () => {
  expect(
    eventsOf({
      'a.json': {
        ...object,
        title: 'order created',
        'x-topic': 'orders',
        'x-key': '/id',
        'x-compatibility': 'backward',
      },
      'deep/order-paid.schema.json': object,
    }),
  ).toMatchObject([
    { name: 'OrderCreated', type: 'OrderCreated', topics: ['orders'], key: '/id', mode: 'backward' },
    { name: 'OrderPaid', topics: ['OrderPaid'], key: undefined, mode: undefined },
  ])
})

test('a file that another refers to is a part, unless it has a topic', () => {
  const referring = { properties: { a: { $ref: 'money.json' }, self: { $ref: 'order.json' } } }
  expect(names({ 'order.json': referring, 'money.json': object })).toEqual(['Order'])
  expect(names({ 'order.json': referring, 'money.json': { ...object, 'x-topic': 't' } })).toEqual(['Money', 'Order'])
  expect(
    names({ 'api.json': documentOf({ A: { payload: { $ref: 'a.json' } } }), 'a.json': { ...object, 'x-topic': 't' } }),
  ).toEqual(['A'])
})

test('files that share a title go by their names and paths', () => {
  const titled = { ...object, title: 'Click' }
  expect(names({ 'a.json': titled, 'click/1.0.0.json': titled, 'click/1.1.0.json': titled })).toEqual([
    'A',
    'Click100',
    'Click110',
  ])
})

test('libraries, data, dot-folders and node_modules hold no events', () => {
  const tree = {
    'a.json': object,
    'common.json': { $schema: 'http://json-schema.org/draft-07/schema#', definitions: { Id: {} } },
    'package.json': { name: 'x', type: 'module' },
    '.eventseal/b.json': object,
    'node_modules/c.json': object,
  }
  expect(names(tree)).toEqual(['A'])
  expect(warningsOf(tree)).toEqual([expect.stringMatching(/^package.json:1:1 not-a-contract/)])
})

test('a misspelt schema is not taken for data', () => {
  expect(errorsOf({ 'a.json': object, 'b.json': { title: 'B', tpye: 'object' } })).toEqual([
    expect.stringContaining('misspelt'),
  ])
  expect(errorsOf({ 'a.json': object, 'b.json': { title: 'B', type: 'objet' } })).toEqual([
    expect.stringContaining('not a type'),
  ])
})

test('nothing to load is an error', () => {
  expect(errorsOf({ 'README.md': 'x' })).toEqual([expect.stringContaining('no-contract')])
  expect(errorsOf({}, {}, 'absent')).toEqual([expect.stringContaining('no-contract')])
  expect(errorsOf({ 'a.yaml': 'openapi: 3.0.0\n' }, {}, 'a.yaml')).toEqual([expect.stringContaining('not-a-contract')])
})
