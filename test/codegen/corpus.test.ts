import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fromFile, Parser } from '@asyncapi/parser'
import { describe, expect, test } from 'vitest'
import { generateFiles } from '../../src/codegen/module.js'
import { literal } from '../../src/codegen/syntax.js'
import { sample } from '../../src/compat/prover/index.js'
import { conjuncts } from '../../src/contract/definitions.js'
import { isRuntimeHeader } from '../../src/contract/envelope.js'
import { producerSchema } from '../../src/contract/producer-schema.js'
import { defineShape } from '../../src/contract/shape.js'
import { loadContracts } from '../../src/schema/load.js'
import { errorsOf } from '../schema/support.js'
import { tempFolder } from '../support/cli.js'
import { codeFor, importCode, ROOT, typeErrors } from './support.js'

const CORPUS = join(ROOT, '../shared/corpus')
const absent = !existsSync(CORPUS)
const documents = absent ? [] : JSON.parse(readFileSync(join(CORPUS, 'asyncapi/index.json'), 'utf8'))
const readable = documents.filter(({ features }) => !features.includes('avro-payload'))
const pathOf = ({ name, entry }) => join(CORPUS, 'asyncapi', name, entry)
const MISSPELT = ['okx-websocket', 'defra-sfd-comms']
const optionsOf = ({ name }) => ({ lenient: MISSPELT.includes(name) })

describe.skipIf(absent)('published AsyncAPI documents', () => {
  test.for(readable)('$name gives working validators for all its messages', async (document) => {
    const { events } = await importCode(codeFor(pathOf(document), optionsOf(document)))
    expect(events).toHaveLength(document.messages)
    for (const shape of events.flatMap((event) =>
      [event.payload, event.headers ?? [], event.parameters ?? []].flat(),
    )) {
      if (shape.checkRead({})) expect(shape.checkWrite({})).toBeDefined()
    }
  })

  test('all of their code compiles, and takes a valid payload for each message', () => {
    const withPayloads = (document) => {
      const [{ events }] = loadContracts(pathOf(document), optionsOf(document)).contracts
      const payloads = events.map(
        ({ name, payload }) =>
          `export const a${name}: ${name} = ${literal(sample(producerSchema(payload.schema), { seed: 1 }))}`,
      )
      return [codeFor(pathOf(document), optionsOf(document)), ...payloads].join('\n')
    }
    const tree = Object.fromEntries(readable.map((document) => [`${document.name}.ts`, withPayloads(document)]))
    expect(typeErrors(tree, { noUnusedLocals: true, exactOptionalPropertyTypes: true })).toEqual([])
  })

  test('those with Avro payloads are refused by name', () => {
    for (const document of documents.filter((d) => !readable.includes(d))) {
      expect(() => loadContracts(pathOf(document))).toThrow(/payload in Avro/)
    }
  })

  test.for(readable.filter((d) => d.parserErrors === 0))('$name reads as @asyncapi/parser reads it', async (entry) => {
    const { document } = await fromFile(
      new Parser({ ruleset: { core: false, recommended: false } }),
      pathOf(entry),
    ).parse()
    const describe = (topic, payload, headers) => JSON.stringify([topic, payload.sort(), headers.sort()])
    const fields = (schema) =>
      schema ? [...Object.keys(schema.properties ?? {}), ...(schema.allOf ?? []).flatMap(fields)] : []
    const unwrapped = (json) => (json?.schemaFormat ? unwrapped(json.schema) : json)
    const expected = [...document.channels()].flatMap((channel) =>
      [...channel.messages()].map((message) =>
        describe(
          channel.json().bindings?.kafka?.topic ?? channel.address() ?? channel.id(),
          [...new Set(fields(unwrapped(message.json().payload)))],
          [...new Set(fields(unwrapped(message.json().headers)))].filter((name) => !isRuntimeHeader(name)),
        ),
      ),
    )
    const own = (part) => [
      ...new Set(conjuncts(part?.root, part?.definitions).flatMap((schema) => Object.keys(schema.properties ?? {}))),
    ]
    const [{ events }] = loadContracts(pathOf(entry), optionsOf(entry)).contracts
    const actual = events.flatMap((event) =>
      event.topics.map((topic) => describe(topic, own(event.payload), own(event.headers))),
    )
    expect(new Set(actual)).toEqual(new Set(expected))
  })
})

describe.skipIf(absent)('published JSON Schemas', () => {
  const pairs = absent
    ? []
    : readdirSync(join(CORPUS, 'compat'))
        .filter((name) => name.endsWith('.jsonl'))
        .flatMap((name) =>
          readFileSync(join(CORPUS, 'compat', name), 'utf8')
            .trim()
            .split('\n'),
        )
        .map((line) => JSON.parse(line))
  const withoutFormats = (schema) =>
    JSON.parse(JSON.stringify(schema), (key, value) =>
      key === 'format' && typeof value === 'string' ? undefined : value,
    )

  test('each loads, strictly unless a keyword is misspelt, and its code compiles', () => {
    const tree = {}
    const refusals = []
    for (const [index, pair] of pairs.entries()) {
      const errors = errorsOf({ 'event.json': pair.new }, {}, 'event.json')
      refusals.push(
        ...errors.filter((error) => !error.includes('misspelt-keyword')).map((error) => `${pair.id} ${error}`),
      )
      if (refusals.length > 0) continue
      const { contracts } = loadContracts(join(tempFolder({ 'event.json': pair.new }), 'event.json'), { lenient: true })
      tree[`${index}.ts`] = generateFiles(contracts).get('index.ts')
    }
    expect(refusals).toEqual([])
    expect(typeErrors(tree)).toEqual([])
  })

  test('the canonical form accepts and refuses the same witnesses as the schema that was written', () => {
    for (const pair of pairs.filter((candidate) => 'witnessOldNotNew' in candidate)) {
      const folder = tempFolder({ 'old.json': withoutFormats(pair.old), 'new.json': withoutFormats(pair.new) })
      const accepts = ['old.json', 'new.json'].map((file) => {
        const [{ events }] = loadContracts(join(folder, file), { lenient: true }).contracts
        return !defineShape(() => events[0].payload.schema).checkRead(pair.witnessOldNotNew)
      })
      expect(accepts, pair.id).toEqual([true, false])
    }
  })
})
