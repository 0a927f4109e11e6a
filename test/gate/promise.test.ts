import { join } from 'node:path'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { sample } from '../../src/compat/prover/index.js'
import { producerSchema } from '../../src/contract/producer-schema.js'
import { freshWorld } from '../support/runtime.js'
import { asyncapi, object, project } from './support.js'

const scalar = fc.constantFrom(
  { type: 'string' },
  { type: 'string', maxLength: 4 },
  { type: 'string', format: 'date' },
  { type: 'string', pattern: '^[a-c]{2}$' },
  { type: 'string', enum: ['a', 'b'] },
  { type: 'string', 'x-extensible-enum': ['a', 'b'] },
  { type: 'integer', minimum: 0, maximum: 9 },
  { type: 'number' },
  { type: 'boolean' },
)

function objectOf(child) {
  const properties = fc.dictionary(fc.constantFrom('a', 'b', 'c'), child, { minKeys: 1, noNullPrototype: true })
  const others = fc.constantFrom({}, {}, {}, {}, { additionalProperties: false }, { additionalProperties: true })
  return fc.tuple(properties, fc.nat(2), others).map(([fields, count, more]) => {
    return object(fields, { required: Object.keys(fields).slice(0, count), ...more })
  })
}

const tagged = (kind, { properties, required }) =>
  object({ kind: { const: kind }, ...properties }, { required: ['kind', ...required] })
const flat = objectOf(scalar)
const nested = fc.oneof(
  scalar,
  flat,
  flat.map((items) => ({ type: 'array', items })),
  fc.tuple(flat, flat).map(([x, y]) => ({ oneOf: [tagged('x', x), tagged('y', y)] })),
)

/** Each changes one node in place, if it is of the kind that the edit is for. Some are safe and some are not. */
const EDITS = [
  (node, other) => node.properties && Object.assign(node.properties, { added: other }),
  (node, other) =>
    node.properties && Object.assign(node.properties, { more: object({ other }, { required: ['other'] }) }),
  (node) => node.properties && delete node.properties[Object.keys(node.properties).at(-1)],
  (node) => node.properties && node.required.push(Object.keys(node.properties).at(-1)),
  (node) => node.required?.pop(),
  (node) => delete node.additionalProperties,
  (node) => node.properties && Object.assign(node, { additionalProperties: false }),
  (node) => (node.enum ?? node['x-extensible-enum'])?.push('c'),
  (node) => node['x-extensible-enum']?.shift(),
  (node) => node.type && Object.assign(node, { type: [...new Set([node.type, 'null'].flat())] }),
  (node) => node.type === 'integer' && Object.assign(node, { maximum: 99 }),
  (node) => node.type === 'string' && Object.assign(node, { maxLength: 10 }),
  (node) => node.type === 'number' && Object.assign(node, { type: 'integer' }),
  (node, other) => node.oneOf?.push(tagged('z', object({ other }, { required: [] }))),
]

function nodesOf(node) {
  return [
    node,
    ...[...Object.values(node.properties ?? {}), ...(node.oneOf ?? []), node.items].filter(Boolean).flatMap(nodesOf),
  ]
}

/** Applies the edit to one of the nodes that it changes. */
function edit(schema, [change, pick, other]) {
  const outcomes = nodesOf(schema).map((_, at) => {
    const copy = JSON.parse(JSON.stringify(schema))
    change(nodesOf(copy)[at], structuredClone(other))
    return copy
  })
  const changed = outcomes.filter((copy) => JSON.stringify(copy) !== JSON.stringify(schema))
  return changed[pick % changed.length] ?? schema
}

const edits = fc.array(fc.tuple(fc.constantFrom(...EDITS), fc.nat(), scalar), { minLength: 1, maxLength: 2 })
const cases = fc
  .sample(fc.tuple(objectOf(nested), edits), {
    seed: Number(process.env.SEED ?? 1),
    numRuns: Number(process.env.RUNS ?? 120),
  })
  .map(([old, changes], at) => ({ name: `Event${at}`, old, now: changes.reduce(edit, old) }))
  .filter(({ old, now }) => old !== now)

test('for edits that the gate passes, old code handles the new producer’s events, and new code the old one’s', async () => {
  const documentOf = (side) => asyncapi(Object.fromEntries(cases.map((one) => [one.name, { payload: one[side] }])))
  const { cwd, json, run } = project({ 'old.json': documentOf('old'), 'new.json': documentOf('now') })
  const { errors } = await json('check new.json --against old.json')
  const passed = cases.filter(({ name }) => !errors.some(({ event }) => event === name))
  expect(errors.filter(({ rule }) => rule === 'undecided')).toEqual([])
  expect(Math.min(passed.length, cases.length - passed.length)).toBeGreaterThan(20)

  await run('generate old.json --out old')
  await run('generate new.json --out new')
  const code = { old: await import(join(cwd, 'old/index.ts')), new: await import(join(cwd, 'new/index.ts')) }
  const service = (await freshWorld('sqlite')).service()
  const handled = { old: 0, new: 0 }
  for (const side of ['old', 'new']) {
    const consumer = service.consumer(side)
    for (const { name } of passed) consumer.on(code[side][name], () => void handled[side]++)
  }
  await service.start()

  // Each producer is offered what either contract allows, and stray fields too. It sends what it does not refuse.
  let sent = 0
  await service.transaction(async (tx) => {
    for (const { name } of passed) {
      const types = [code.old[name], code.new[name]]
      const sources = types.flatMap(({ payload: { schema } }) => [schema, producerSchema(schema)])
      const values = sources.flatMap((schema) => [1, 2].map((seed) => sample(schema, { seed })))
      for (const value of [...values, { ...values[0], added: [] }]) {
        for (const type of types) {
          try {
            await service.publish(tx, type, value)
            sent++
          } catch (error) {
            if (error.code !== 'PAYLOAD_INVALID') throw error
          }
        }
      }
    }
  })
  expect(sent).toBeGreaterThan(passed.length * 4)
  const parked = () => service.parked.list()
  await expect.poll(async () => handled.old + handled.new + (await parked()).length).toBeGreaterThanOrEqual(2 * sent)
  expect(await parked()).toEqual([])
  expect(handled).toEqual({ old: sent, new: sent })

  // The converse: each counter-example is one that a generated producer writes and the other side's consumer refuses.
  for (const { event, witness } of errors.filter((finding) => 'witness' in finding)) {
    const shows = (writer, reader) =>
      !code[writer][event].payload.checkWrite(witness) && !code[reader][event].is(witness)
    expect(shows('old', 'new') || shows('new', 'old'), event).toBe(true)
  }
}, 300_000)
