import { closest } from '../../contract/closest.js'
import { messageOf } from '../../contract/errors.js'
import { isObject, type SchemaObject } from '../../contract/json.js'
import { isSchema, SUBSCHEMA_KEYWORDS } from '../../contract/subschemas.js'
import { compilePattern, setField } from '../../contract/values.js'
import { ALL_KEYWORDS, DIALECTS, type Dialect, KEYWORDS } from '../dialect.js'
import type { Problems } from '../problems.js'
import type { Node } from '../source/node.js'

export const TYPES = ['null', 'boolean', 'integer', 'number', 'string', 'array', 'object']

/** Words of OpenAPI, AsyncAPI and other tools that constrain nothing. Some are one letter from a keyword. */
const HARMLESS = new Set(
  'example schema href xml externalDocs discriminator self name id $id links media comment summary unit note notes text time typeName exampleValue'.split(
    ' ',
  ),
)

/** Says what a keyword's value must be, if it is not that. */
type Expectation = (value: unknown) => string | undefined

const expect =
  (test: (value: unknown) => boolean, wanted: string): Expectation =>
  (value) =>
    test(value) ? undefined : wanted

const isNames = (value: unknown): boolean => Array.isArray(value) && value.every((name) => typeof name !== 'object')
const number = expect(Number.isFinite, 'a number')
const count = expect((value) => Number.isInteger(value) && Number(value) >= 0, 'a whole number, 0 or more')
const flag = expect((value) => typeof value === 'boolean', 'true or false')
const bound = expect((value) => Number.isFinite(value) || typeof value === 'boolean', 'a number')
const text = expect((value) => typeof value === 'string', 'text')
const SHAPES = {
  single: expect(isSchema, 'a schema: a mapping, true or false'),
  list: expect((value) => Array.isArray(value) && value.length > 0, 'a list of one or more schemas'),
  map: expect(isObject, 'a mapping from names to schemas'),
}

const EXPECTATIONS = new Map<string, Expectation>([
  ...[...SUBSCHEMA_KEYWORDS].map(([keyword, holds]) => [keyword, SHAPES[holds]] as const),
  ...['Length', 'Items', 'Properties', 'Contains'].flatMap((what) => [
    [`min${what}`, count] as const,
    [`max${what}`, count] as const,
  ]),
  ...Object.entries({
    $defs: () => undefined,
    definitions: () => undefined,
    minimum: number,
    maximum: number,
    exclusiveMinimum: bound,
    exclusiveMaximum: bound,
    multipleOf: expect((value) => Number.isFinite(value) && Number(value) > 0, 'a number above 0'),
    uniqueItems: flag,
    nullable: flag,
    format: text,
    pattern: text,
    items: expect((value) => isSchema(value) || Array.isArray(value), 'a schema: a mapping, true or false'),
    enum: expect(
      (value) => Array.isArray(value) && value.length > 0 && isJson(value),
      'a list of one or more JSON values',
    ),
    const: expect(isJson, 'a JSON value'),
    required: expect(isNames, 'a list of field names, beside the "properties" that it speaks of'),
    dependentRequired: expect(
      (value) => isObject(value) && Object.values(value).every(isNames),
      'a mapping to lists of names',
    ),
    'x-extensible-enum': expect((value) => Array.isArray(value) || typeof value === 'boolean', 'a list of values'),
  }),
])

function isJson(value: unknown): boolean {
  if (typeof value === 'number') return Number.isFinite(value)
  return typeof value !== 'object' || value === null || Object.values(value).every(isJson)
}

/** Reports each keyword of one schema object that cannot mean what it seems to. Gives a copy without the faulty. */
export function soundKeywords(node: Node, dialect: Dialect, problems: Problems): SchemaObject {
  const schema = node.value as Record<string, unknown>
  const sound: SchemaObject = {}
  for (const keyword of Object.keys(schema)) {
    const value = schema[keyword]
    const wanted = EXPECTATIONS.get(keyword)?.(value)
    if (wanted) {
      problems.error(node.at(keyword) as Node, 'invalid-schema', `"${keyword}" must be ${wanted}.`)
      continue
    }
    if (!KEYWORDS[dialect].has(keyword) && keyword !== 'x-extensible-enum') {
      checkUnknown(node.at(keyword) as Node, dialect, problems)
    } else if (keyword === 'type') {
      if (!TYPES.includes(value as string) && !checkType(node.at(keyword) as Node, problems)) continue
    } else if (keyword === 'enum' || keyword === 'const') {
      if (schema.type === 'string') checkQuoted(node, keyword, problems)
    } else if (keyword === '$schema' && /json-schema\.org\/draft-0[0-3]/.test(String(value))) {
      problems.error(node.at(keyword) as Node, 'wrong-dialect', 'eventseal reads JSON Schema from draft-04 on.')
    } else if (keyword === 'pattern') {
      checkPattern(value as string, node.at(keyword) as Node, problems)
    } else if (keyword === 'patternProperties') {
      for (const entry of node.at(keyword)?.children() ?? []) checkPattern(entry.key, entry, problems)
    } else if (keyword === 'properties') {
      for (const name of Object.keys(value as object).filter((key) => /^__proto__$|\p{Cs}/u.test(key))) {
        const message = `A field cannot be called ${JSON.stringify(name)}: a JavaScript validator could not check it.`
        problems.error(node.at(keyword)?.at(name) as Node, 'invalid-schema', message)
      }
    }
    setField(sound, keyword, value)
  }
  return sound
}

function checkUnknown(node: Node, dialect: Dialect, problems: Problems): void {
  const keyword = node.key
  if (HARMLESS.has(keyword) && !looksLikeSchema(node.value)) return
  if (ALL_KEYWORDS.has(keyword) && !HARMLESS.has(keyword)) {
    // Anchors and older tuples can be read only one way, so they are honoured in any dialect.
    if (keyword === 'additionalItems' || /^\$(anchor|vocabulary)$/.test(keyword)) return
    const needed = DIALECTS.findLast((other) => KEYWORDS[other].has(keyword))
    const way = `Add "$schema": "https://json-schema.org/draft/${needed}/schema" to the schema.`
    problems.doubt(
      node,
      'wrong-dialect',
      `"${keyword}" is a keyword of JSON Schema ${needed}, but this schema is ${dialect}. ${way}`,
      'applied',
    )
    return
  }
  if (/^x-/i.test(keyword)) {
    if (closest(keyword, ['x-extensible-enum'])) {
      problems.doubt(node, 'misspelt-keyword', `"${keyword}" is not a keyword. Did you mean "x-extensible-enum"?`)
    }
    return
  }
  const meant = meantBy(keyword)
  const slip = `"${keyword}" is not a keyword. Did you mean "${meant}"?`
  const isField = looksLikeSchema(node.value) && !SUBSCHEMA_KEYWORDS.has(meant ?? '')
  if (isField) {
    const message = `"${keyword}" is not a keyword, so the schema under it is ignored. A field belongs under "properties".`
    problems.warn(node, 'unknown-keyword', message)
  } else if (meant !== undefined && (SYNONYMS.has(keyword) || EXPECTATIONS.get(meant)?.(node.value))) {
    problems.warn(node, 'unknown-keyword', `${slip} It is ignored.`)
  } else if (meant !== undefined) {
    problems.doubt(node, 'misspelt-keyword', slip)
  }
}

const SYNONYMS = new Map(Object.entries({ min: 'minimum', max: 'maximum', regex: 'pattern', fields: 'properties' }))
// A slip in one of the others changes nothing, or shows up as a dangling $ref.
const SPELLINGS = [...ALL_KEYWORDS].filter(
  (keyword) => !/^(\$?id|\$comment|\$defs|definitions|\$anchor)$/.test(keyword),
)
const guesses = new Map<string, string | undefined>([['property', 'properties']])

function meantBy(word: string): string | undefined {
  if (HARMLESS.has(word) || word.startsWith('_')) return undefined
  if (!guesses.has(word)) {
    // Near both ways, since a short keyword allows fewer edits: `tsType` is no slip for `type`.
    const near = closest(word, SPELLINGS)
    guesses.set(word, SYNONYMS.get(word) ?? (near && closest(near, [word]) && near))
  }
  return guesses.get(word)
}

function looksLikeSchema(value: unknown): boolean {
  return isObject(value) && (TYPES.includes(value.type as string) || '$ref' in value || isObject(value.properties))
}

function checkType(node: Node, problems: Problems): boolean {
  const names = Array.isArray(node.value) && node.value.length > 0 ? node.children() : [node]
  // In a list, YAML reads an unquoted null as the value and not as the word.
  const wrong = names.filter((name) => !TYPES.includes(name.value as string) && (name === node || name.value !== null))
  for (const name of wrong) {
    const meant = name.text === undefined ? undefined : closest(name.text, TYPES)
    const subject = name.text === undefined ? '"type" names no type' : `"${name.text}" is not a type`
    const hint = meant ? `Did you mean "${meant}"?` : `The types are ${TYPES.map((type) => `"${type}"`).join(', ')}.`
    problems.error(name, 'invalid-schema', `${subject}. ${hint}`)
  }
  return wrong.length === 0
}

function checkPattern(pattern: string, at: Node, problems: Problems): void {
  const refuse = (cause: string): undefined =>
    problems.error(
      at,
      'invalid-pattern',
      `The pattern ${JSON.stringify(pattern)} is not a valid regular expression: ${cause}.`,
    )
  try {
    if (compilePattern(pattern).unicode) return
    // Without the u flag, JavaScript takes these for plain letters, and would quietly match something else.
    const foreign = pattern
      .match(/\\u\{|\\.|\[:[a-z]+:\]/g)
      ?.find((token) => /^\\([AEGHPQRXZaehpz]|u\{)|^\[/.test(token))
    if (foreign)
      refuse(
        `JavaScript cannot read its ${foreign} as other languages do. Use ECMAScript syntax, with no needless escape`,
      )
  } catch (error) {
    refuse(messageOf(error).split(': ').at(-1)?.toLowerCase() ?? '')
  }
}

/** YAML reads an unquoted 1.0 or true as a number or a boolean, which a string can never equal. */
function checkQuoted(schema: Node, keyword: string, problems: Problems): void {
  const written = schema.at(keyword) as Node
  const unquoted = (keyword === 'enum' ? written.children() : [written]).find(({ value }) =>
    /^(number|boolean)$/.test(typeof value),
  )
  if (unquoted)
    problems.warn(unquoted, 'impossible-value', 'The type is string, so this value can never occur. Put it in quotes.')
}
