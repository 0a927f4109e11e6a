import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { LIMITS } from '../../src/schema/limits.js'
import { loadContracts } from '../../src/schema/load.js'
import { codeFor, codeOf } from '../codegen/support.js'
import { tempFolder } from '../support/cli.js'
import { errorsOf, eventsOf } from './support.js'

const CLEAN = `title: Shipped
description: |
  Left the warehouse.
  Soon there.
type: object
properties:
  country: { type: string, enum: ['NO', 'on', '2024-01-01'] }
  from: { type: string, maxLength: 9 }
  to: { type: string, maxLength: 9, minLength: 1 }
  note: { type: [string, 'null'] }
`
const AS_JSON = JSON.stringify(
  {
    title: 'Shipped',
    description: 'Left the warehouse.\nSoon there.\n',
    type: 'object',
    properties: {
      country: { type: 'string', enum: ['NO', 'on', '2024-01-01'] },
      from: { type: 'string', maxLength: 9 },
      to: { type: 'string', maxLength: 9, minLength: 1 },
      note: { type: ['string', 'null'] },
    },
  },
  null,
  '\t',
)

describe('a file as people save it means the same as a clean one', () => {
  test.for([
    ['a byte-order mark', 'a.yaml', `\ufeff${CLEAN}`],
    ['CRLF', 'a.yaml', CLEAN.replaceAll('\n', '\r\n')],
    ['no quotes', 'a.yaml', CLEAN.replaceAll("'", '')],
    ['comments and document markers', 'a.yml', `# ours\n---\n${CLEAN.replace('object', 'object # always')}---\n`],
    [
      'anchors and merge keys',
      'a.yaml',
      CLEAN.replace('from: {', 'from: &at {').replace(/to: .*/, 'to: { <<: *at, minLength: 1 }'),
    ],
    ['an upper-case extension', 'A.YAML', CLEAN],
    ['a path with spaces, # and other scripts', 'c# файлы/注文 1.yaml', CLEAN],
    ['JSON with tabs, a byte-order mark and CRLF', 'a.JSON', `\ufeff${AS_JSON.replaceAll('\n', '\r\n')}`],
    ['JSON with a comment and a trailing comma', 'a.json', AS_JSON.replace('{', '{ // ours').replace(/\n}$/, ',}')],
  ])('%s', ([, name, text]) => {
    const code = (file: string, content: string) => codeFor(join(tempFolder({ [`shop/${file}`]: content }), 'shop'))
    expect(code(name, text)).toBe(code('a.yaml', CLEAN))
  })
})

describe('a broken file gets its line and cause', () => {
  test.for([
    ['a.yaml', 'type: object\ntitle: A\ntype: string\n', /^a.yaml:3:1 duplicate-key The key "type"/],
    ['a.json', '{\n  "type": "object",\n  "type": "string"\n}', /^a.json:3:3 duplicate-key The key "type"/],
    ['a.yaml', 'type: object\nproperties:\n\tid: {}\n', /^a.yaml:3:1 invalid-syntax .*tab/],
    ['a.yaml', 'type: object\nproperties:\n  id:\n  \ttype: string\n', /^a.yaml:4:3 invalid-syntax .*tab/],
    ['a.json', '{\r\n  "type": "object"\r\n  "title": "A"\r\n}', /^a.json:3:3 invalid-syntax .*comma expected/],
    ['a.json', '{\n  "type": "obj', /^a.json:2:\d+ invalid-syntax/],
    ['a.yaml', 'type: object\n<<<<<<< HEAD\ntitle: A\n=======\n', /invalid-syntax .*merge conflict/],
    ['a.yaml', 'type: object\n---\ntype: string\n', /^a.yaml:2:1 .*several YAML documents/],
    ['a.yaml', 'type: object\nproperties: &p\n  next: { properties: *p }\n', /^a.yaml:3:11 .*inside its own anchor/],
    ['a.yaml', 'type: object\nproperties:\n\u00a0\u00a0id: {}\n', /^a.yaml:3:1 .*no-break space/],
    ['a.yaml', 'type:\u00a0object\ntitle: A\n', /^a.yaml:1:6 .*no-break space/],
    ['a.json', '```json\n{}\n```', /Markdown code fence/],
    ['a.yaml', '# nothing yet\n', /^a.yaml:1:1 .*empty/],
    ['a.yaml', Buffer.from('\ufefftype: object', 'utf16le'), /invalid-encoding .*UTF-8/],
    ['a.yaml', 'type: object\nproperties:\n  a:\n    $ref: #/definitions/a\n', /^a.yaml:4:5 dangling-ref .*in quotes/],
  ] as const)('%s: %j', ([name, text, expected]) => {
    expect(errorsOf({ [name]: text })).toEqual([expect.stringMatching(expected)])
  })

  test('every fault is reported at once', () => {
    const errors = errorsOf({
      'a.yaml': 'type: object\nrequried: [id]\nproperties:\n  id: { pattern: "[" }\n  b: { $ref: gone.json }\n',
      'b.json': '{',
    })
    expect(errors.map((error) => error.split(' ', 2).join(' '))).toEqual([
      'a.yaml:2:1 misspelt-keyword',
      'a.yaml:4:9 invalid-pattern',
      'a.yaml:5:8 dangling-ref',
      'b.json:1:2 invalid-syntax',
    ])
  })
})

describe('input past a limit is refused', () => {
  const nested = (levels: number) =>
    `${'{"items":'.repeat(levels)}{"type":"string"}${',"type":"array"}'.repeat(levels)}`

  test.for(['a.json', 'a.yaml'])('nesting in %s', (name) => {
    expect(errorsOf({ [name]: nested(100_000) })).toEqual([expect.stringMatching(/limit-exceeded .*nesting/)])
    expect(codeOf({ [name]: nested(LIMITS.nesting - 2) })).toContain(`string${'[]'.repeat(LIMITS.nesting - 2)}`)
  })

  test('aliases that multiply', () => {
    const levels = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`)
    const errors = errorsOf({ 'a.yaml': `type: object\na0: &a0 [x]\n${levels.join('\n')}` })
    expect(errors).toEqual([expect.stringMatching(/^a.yaml:\d\d:\d+ limit-exceeded .*aliases/)])
  })

  test('aliases that nest', () => {
    const levels = Array.from({ length: 5000 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}]`)
    expect(errorsOf({ 'a.yaml': `a0: &a0 [x]\n${levels.join('\n')}` })).toEqual([
      expect.stringMatching(/limit-exceeded/),
    ])
  })

  test('size', () => {
    expect(errorsOf({ 'a.json': Buffer.alloc(LIMITS.fileBytes + 1, ' ') })).toEqual([
      expect.stringMatching(/size limit/),
    ])
  })

  test.for([(next) => next, (next) => ({ allOf: [next] })])('a chain of references', (link) => {
    const entries = Array.from({ length: 5000 }, (_, n) => [`s${n}`, link({ $ref: `#/definitions/s${n + 1}` })])
    const definitions = { ...Object.fromEntries(entries), s5000: {} }
    expect(errorsOf({ 'a.json': { $ref: '#/definitions/s0', definitions } })[0]).toMatch(/limit-exceeded/)
  })

  test('a link to its own folder', () => {
    const folder = tempFolder({ 'a.yaml': CLEAN })
    symlinkSync(folder, join(folder, 'again'))
    expect(() => loadContracts(folder)).toThrow(/nested past the limit/)
  })
})

describe('places', () => {
  test('lead from the canonical form to what was written', () => {
    const [event] = eventsOf({
      'api.yaml': `asyncapi: 3.0.0
x-common: &common
  maxLength: 3
channels:
  orders:
    messages:
      Created:
        payload:
          required:
            # both
            - id
            - pair
          properties:
            id:
              <<: *common
            pair:
              items: [{ type: string }, { $ref: money.json }]
              additionalItems: false
`,
      'money.json': '{\n  "properties": {\n    "amount": { "type": "integer" }\n  }\n}',
    })
    const at = (pointer: string) => {
      const { file, line, column } = event.payload.placeOf(pointer)
      return `${file.split('/').pop()}:${line}:${column}`
    }
    expect(at('/required/1')).toBe('api.yaml:12:15')
    expect(at('/properties/id/maxLength')).toBe('api.yaml:3:3')
    expect(at('/properties/id/minLength')).toBe('api.yaml:14:13')
    expect(at('/properties/pair/prefixItems/0/type')).toBe('api.yaml:17:25')
    expect(at('/properties/pair/items')).toBe('api.yaml:18:15')
    expect(at('/$defs/Money/properties/amount/type')).toBe('money.json:3:17')
    expect(event.placeOf()).toMatchObject({ line: 7, column: 7 })
  })
})
