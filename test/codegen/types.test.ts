import { describe, expect, test } from 'vitest'
import { documentOf } from '../schema/support.js'
import { codeOf, importCode, typeErrors } from './support.js'

const ref = (name: string) => ({ $ref: `#/components/schemas/${name}` })
const object = (properties, required = Object.keys(properties)) => ({ type: 'object', required, properties })
const text = { type: 'string' }
const exported = (code: string) => [...new Set(code.match(/(?<=^export (interface|type) )\S+/gm))]

/** Compiles `usage` against the code for a document. Lines that must not compile carry @ts-expect-error. */
function errorsUsing(document: unknown, usage: string) {
  return typeErrors({
    'index.ts': codeOf({ 'a.json': document }),
    'use.ts': `import * as g from './index.js'\n${usage}`,
  })
}

describe('names', () => {
  const titled = (title: string, field = 'a') => ({ title, ...object({ [field]: text }) })
  const tree = (more = {}) => ({
    'api.json': documentOf({
      ...more,
      Date: { payload: titled('Date') },
      '2fa': { payload: object({ a: { $ref: 'a/item.json' }, b: { $ref: 'b/item.json' }, c: { $ref: 'date.json' } }) },
      'заказ создан': { payload: object({ a: { $ref: '1.json' }, b: { $ref: 'ordered.json' } }) },
      ORDERED: { name: 'com.shop.orders.Ordered', payload: text },
    }),
    'a/item.json': titled('Item'),
    'b/item.json': titled('Item', 'b'),
    'date.json': titled('Date'),
    '1.json': titled('123'),
    'ordered.json': titled('Ordered'),
  })

  test('are readable and distinct, and hide no global', async () => {
    const code = codeOf(tree())
    expect(exported(code).sort()).toEqual(
      [
        'DateEvent',
        'Event2fa',
        'ЗаказСоздан',
        'Ordered',
        'Item',
        'BItem',
        'DateSchema',
        'Schema123',
        'OrderedSchema',
      ].sort(),
    )
    expect(typeErrors({ 'index.ts': code })).toEqual([])
    expect((await importCode(code)).ЗаказСоздан.is({ a: { a: '' }, b: { a: '' } })).toBe(true)
  })

  test('stay when an unrelated message is added', () => {
    const grown = codeOf(tree({ Added: { payload: { title: 'Item', ...object({ x: titled('Item') }) } } }))
    for (const declaration of codeOf(tree()).match(/^export interface [\s\S]*?^}/gm))
      expect(grown).toContain(declaration)
  })

  test('are shared by contracts where they mean the same, and told apart where they do not', async () => {
    const contract = (title: string, money: string) =>
      documentOf(
        { Shared: { payload: object({ id: ref('Id') }) }, Priced: { payload: object({ price: ref('Money') }) } },
        { info: { title }, components: { schemas: { Id: text, Money: { type: money } } } },
      )
    const code = codeOf({ 'a.json': contract('Orders', 'string'), 'b.json': contract('Billing', 'integer') })
    expect(exported(code)).toEqual(['Shared', 'Priced', 'Id', 'Money', 'BillingPriced', 'BillingMoney'])
    const { events, Priced, BillingPriced } = await importCode(code)
    expect([events.length, Priced.is({ price: 1 }), BillingPriced.is({ price: 1 }), BillingPriced.type]).toEqual([
      3,
      false,
      true,
      'Priced',
    ])
  })
})

test('the wire name is the TypeScript name, and a misspelt field does not compile', () => {
  const payload = object({ name: text, class: text, constructor: text, 'first-name': text, '2fa': text }, ['name'])
  const usage = `
    export const full: g.A = { name: '', class: '', constructor: '', 'first-name': '', '2fa': '' }
    export const least: g.A = { name: '' }
    // @ts-expect-error
    export const misspelt: g.A = { name: '', clas: '' }
    // @ts-expect-error
    export const mistyped: g.A = { name: '', constructor: 1 }`
  expect(errorsUsing(documentOf({ A: { payload } }), usage)).toEqual([])
})

test('combined schemas lose no field', () => {
  const messages = {
    Beside: { payload: { ...object({ id: text }), oneOf: [object({ card: text }), object({ iban: text })] } },
    Required: { name: 'Must', payload: { type: 'object', allOf: [ref('Optional'), { required: ['a'] }] } },
    Patterned: {
      payload: {
        ...object({ id: { type: 'integer' } }),
        patternProperties: { '^x-': text },
        additionalProperties: false,
      },
    },
    Typed: { payload: { type: 'object', additionalProperties: { type: 'integer' } } },
    Free: { payload: { type: 'object' } },
    Guarded: {
      payload: {
        ...object({ kind: text }),
        if: object({ kind: { const: 'car' } }),
        then: object({ wheels: { type: 'integer' } }),
      },
    },
  }
  const usage = `
    export const beside: g.Beside[] = [{ id: '', card: '' }, { id: '', iban: '' }]
    export const must = (value: g.Must): string => value.a
    // @ts-expect-error
    export const misspelt: g.Must = { a: '', b: '' }
    export const patterned: g.Patterned = { id: 1, 'x-a': '' }
    // @ts-expect-error
    export const typed: g.Typed = { a: '' }
    export const free: g.Free = { a: [1] }
    // @ts-expect-error
    export const notFree: g.Free = 'text'
    export const guarded: g.Guarded = { kind: 'car', wheels: 4 }`
  expect(
    errorsUsing(documentOf(messages, { components: { schemas: { Optional: object({ a: text }, []) } } }), usage),
  ).toEqual([])
})

test('unions narrow by their tag, also through inheritance', () => {
  const schemas = {
    Pet: { ...object({ kind: text }), discriminator: 'kind', oneOf: [ref('Cat'), ref('Dog')] },
    Cat: { allOf: [ref('Pet'), object({ lives: { type: 'integer' } })] },
    Dog: { allOf: [ref('Pet'), object({ tricks: text })] },
  }
  const messages = {
    Adopted: { payload: ref('Pet') },
    Paid: { payload: { oneOf: [object({ by: { const: 'card' }, last4: text }), object({ by: { enum: ['cash'] } })] } },
  }
  const usage = `
    export const describe = (pet: g.Adopted): number | string => (pet.kind === 'Cat' ? pet.lives : pet.tricks)
    export const digits = (paid: g.Paid): string => (paid.by === 'card' ? paid.last4 : '')
    // @ts-expect-error
    export const unchecked = (paid: g.Paid) => paid.last4`
  expect(errorsUsing(documentOf(messages, { components: { schemas } }), usage)).toEqual([])
})

test('clients, headers, parameters and replies are typed', () => {
  const payload = object({ id: text })
  const document = {
    asyncapi: '3.0.0',
    info: { title: 'Orders' },
    channels: {
      orders: { messages: { Charge: { payload }, Charged: { payload }, Declined: { 'x-refusal': true, payload } } },
      audit: {
        address: 'audit.{region}',
        parameters: { region: { enum: ['eu', 'us'] } },
        messages: { Audited: { payload, headers: object({ tenant: text, ce_id: text }) } },
      },
    },
    operations: {
      charge: {
        action: 'send',
        messages: [{ $ref: '#/channels/orders/messages/Charge' }],
        reply: { channel: { $ref: '#/channels/orders' } },
      },
      back: {
        action: 'send',
        messages: [{ $ref: '#/channels/orders/messages/Charged' }],
        reply: { messages: [{ $ref: '#/channels/orders/messages/Charge' }] },
      },
    },
  }
  const usage = `
    import type { Service } from 'eventseal'
    declare const service: Service<{ query(): void }>
    declare const tx: { query(): void }
    const orders = g.ordersProducer(service)
    orders.charge(tx, { id: '' })
    orders.audited(tx, { id: '' }, { headers: { tenant: '' }, parameters: { region: 'eu' } })
    // @ts-expect-error
    orders.charge(tx, { id: 1 })
    // @ts-expect-error
    orders.charge({}, { id: '' })
    // @ts-expect-error
    orders.audited(tx, { id: '' })
    // @ts-expect-error
    orders.audited(tx, { id: '' }, { headers: { tenant: '' }, parameters: { region: 'asia' } })
    g.ordersConsumer(service, 'billing', {
      audited(event, { tx }) {
        tx.query()
        const seen: [string, string, 'eu' | 'us'] = [event.data.id, event.headers.tenant, event.parameters.region]
        return seen
      },
    })
    // @ts-expect-error
    g.ordersConsumer(service, 'billing', { shipped() {} })
    export const answers: ['Charged', 'Declined', 'Charge'] = [g.Charge.replies[0]!.name, g.Charge.refusals[0]!.name, g.Charged.replies[0]!.name]`
  expect(errorsUsing(document, usage)).toEqual([])
})

test('descriptions and deprecations are doc comments', () => {
  const payload = object({ old: { ...text, description: 'Use new.', deprecated: true } })
  const code = codeOf({ 'a.json': documentOf({ A: { summary: 'It happened.', deprecated: true, payload } }) })
  expect(code).toContain('/**\n * It happened.\n * @deprecated\n */\nexport const A ')
  expect(code).toContain('  /**\n   * Use new.\n   * @deprecated\n   */\n  old: string')
})

test("an author's text never becomes code", async () => {
  const odd = `*/ '"\`\${globalThis.ran = 1}\\\n\u2028globalThis.ran = 1 /* @internal\n// @ts-expect-error\n\u202e`
  const field = { description: odd, format: odd, default: odd, enum: [odd, JSON.parse('{"__proto__":1}')], tsType: odd }
  const message = {
    name: odd,
    summary: odd,
    contentType: odd,
    'x-key': `/${odd.replaceAll('/', '~1')}`,
    payload: object({ [odd]: field }),
  }
  const code = codeOf({
    'a.json': {
      asyncapi: '3.0.0',
      info: { title: odd },
      channels: { [odd.replace(/[{}]/g, '')]: { messages: { message } } },
    },
  })
  expect(typeErrors({ 'index.ts': code })).toEqual([])
  const [event] = (await importCode(code)).events
  expect([event.type, event.is({ [odd]: odd }), event.is({ [odd]: {} }), globalThis.ran]).toEqual([
    odd,
    true,
    false,
    undefined,
  ])
  expect(code).not.toMatch(/[\u2028\u202e]|^ *\*.*[^\\]@internal/m)
})
