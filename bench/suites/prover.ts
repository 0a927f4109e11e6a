import { once } from 'node:events'
import { pathToFileURL } from 'node:url'
import { Worker } from 'node:worker_threads'
import type { JsonSchema } from '../../src/contract/json.js'
import { mapSubschemas } from '../../src/contract/subschemas.js'
import { type Dialect, KEYWORDS, upgradeNode } from '../../src/schema/dialect.js'
import { corpusPairs } from '../../test/prover/corpus.js'
import { generator } from '../../test/prover/generate.js'
import { figure, installPeer, median, percentile, root, type Table } from '../harness.js'

const LIMIT_MS = 2000

interface Pair {
  dialect: Dialect
  old: JsonSchema
  new: JsonSchema
  oldInNew?: string | null
  newInOld?: string | null
}

interface Result {
  verdicts: string[]
  ms: number
}

const WORKER = `
const { parentPort, workerData } = require('node:worker_threads')
import(workerData).then(async ({ subschema, judge = (a, b, options) =>
  [subschema(a, b, options).verdict, subschema(b, a, options).verdict] }) => {
  for (let round = 0; round < 20; round++) await judge({ type: 'integer' }, { type: 'number' }, {})
  parentPort.on('message', async (question) => {
    const start = performance.now()
    let verdicts = ['error', 'error']
    try { verdicts = await judge(...question) } catch {}
    parentPort.postMessage({ verdicts, ms: performance.now() - start })
  })
  parentPort.postMessage('ready')
})`

/** Runs one tool in a thread of its own, which is replaced when a pair runs past the limit. */
class Contender {
  readonly name: string
  readonly results: Result[] = []
  readonly #file: string
  readonly #prepare: (schema: JsonSchema, dialect: Dialect) => JsonSchema
  #worker: Worker | undefined

  constructor(name: string, file: string, prepare: (schema: JsonSchema, dialect: Dialect) => JsonSchema) {
    this.name = name
    this.#file = file
    this.#prepare = prepare
  }

  async judge(pair: Pair): Promise<void> {
    if (!this.#worker) {
      this.#worker = new Worker(WORKER, { eval: true, execArgv: [], workerData: pathToFileURL(this.#file).href })
      await once(this.#worker, 'message')
    }
    const { dialect } = pair
    this.#worker.postMessage([this.#prepare(pair.old, dialect), this.#prepare(pair.new, dialect), { dialect }])
    try {
      const [result] = await once(this.#worker, 'message', { signal: AbortSignal.timeout(LIMIT_MS) })
      this.results.push(result)
    } catch {
      this.results.push({ verdicts: ['error', 'error'], ms: LIMIT_MS })
      await this.stop()
    }
  }

  async stop(): Promise<void> {
    await this.#worker?.terminate()
    this.#worker = undefined
  }
}

const ANNOTATIONS = new Set('$schema $id $comment title description default examples format contentEncoding'.split(' '))

/** A peer's best case: no annotations, no unknown keywords, and the dialect that it reads. */
function plainIn(target: 'draft-07' | '2020-12'): (schema: JsonSchema, dialect: Dialect) => JsonSchema {
  return function rewrite(schema, dialect): JsonSchema {
    if (typeof schema === 'boolean') return schema
    const node = { ...upgradeNode(schema, dialect).node }
    if (target === 'draft-07' && node.prefixItems) [node.items, node.additionalItems] = [node.prefixItems, node.items]
    if (target === 'draft-07' && (node.dependentRequired || node.dependentSchemas)) {
      node.dependencies = Object.assign({}, node.dependentRequired, node.dependentSchemas)
    }
    const kept = Object.entries(node).filter(
      ([keyword, value]) => value !== undefined && KEYWORDS[target].has(keyword) && !ANNOTATIONS.has(keyword),
    )
    return mapSubschemas(Object.fromEntries(kept), (child) => rewrite(child, dialect))
  }
}

function generatedPairs(): Pair[] {
  return Array.from({ length: 450 }, (_, seed) => {
    const [before, after] = generator(seed).pair()
    return { dialect: '2020-12', old: before, new: after }
  })
}

export default async function suite(): Promise<Table[]> {
  const corpus: Pair[] = corpusPairs()
  const pairs = corpus.length > 0 ? corpus : generatedPairs()
  const ours = new Contender('eventseal', `${root}dist/src/compat.js`, (schema) => schema)
  const contenders = [
    ours,
    new Contender('jsoncompat 0.4.2', `${installPeer('jsoncompat')}/judge.mjs`, plainIn('2020-12')),
    new Contender('json-schema-diff 1.0.0', `${installPeer('json-schema-diff')}/judge.mjs`, plainIn('draft-07')),
  ]
  for (const pair of pairs) for (const contender of contenders) await contender.judge(pair)
  for (const contender of contenders) await contender.stop()

  const labels = pairs.flatMap((pair) => [pair.oldInNew, pair.newInOld])
  const rows = contenders.map(({ name, results }) => {
    const verdicts = results.flatMap((result) => result.verdicts)
    const count = (test: (verdict: string, label: unknown) => boolean): number =>
      verdicts.filter((verdict, index) => test(verdict, labels[index])).length
    const judged = [
      count((verdict, label) => verdict === label),
      count((verdict, label) => verdict === 'yes' && label === 'no'),
      count((verdict, label) => verdict === 'no' && label === 'yes'),
    ]
    const times = results.map(({ ms }) => ms)
    return [
      name,
      ...(corpus.length > 0 ? judged : ['-', '-', '-']),
      count((verdict) => verdict === 'unknown' || verdict === 'error'),
      ...[median(times), percentile(times, 0.99), Math.max(...times)].map(figure),
      `${figure(median(times) / median(ours.results.map(({ ms }) => ms)))}x`,
    ]
  })
  const source =
    corpus.length > 0 ? 'model-labelled corpus pairs' : 'generated pairs with no labels (the corpus is absent)'
  return [
    {
      title: 'Schema containment',
      method:
        `${pairs.length} ${source}, each judged in both directions, the tools taking turns. ` +
        "eventseal gets the schemas as written, and its time includes ajv's confirmation of each witness. " +
        `Peers get them without annotations, in the dialect that they read. A pair is stopped after ${LIMIT_MS} ms.`,
      columns: [
        'Tool',
        'Right',
        'Missed break',
        'False alarm',
        'No verdict',
        'Median ms',
        'p99 ms',
        'Slowest ms',
        'Median against eventseal',
      ],
      rows,
    },
  ]
}
