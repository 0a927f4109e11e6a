import { subschema } from 'eventseal/compat'
import { expect, test } from 'vitest'
import { canonicalRoot, RUN_TIME } from '../../src/compat/prover/breaks.js'
import { findBreaks, inhabitant, sample } from '../../src/compat/prover/index.js'
import { Budget } from '../../src/compat/prover/logic/budget.js'
import { Question } from '../../src/compat/prover/question.js'
import { patternLanguage } from '../../src/compat/prover/text/language.js'
import { compileSchema } from '../../src/contract/ajv.js'
import { generator, oracle } from './generate.js'

const RUNS = Number(process.env.PROVER_RUNS ?? 600)
const seeds = [...Array(RUNS).keys()]

test('no value contradicts a yes, ajv confirms every no, and at most 1% is unknown', { timeout: 120_000 }, () => {
  const faults = []
  const counts = { yes: 0, no: 0, unknown: 0 }
  for (const seed of seeds) {
    const { pair, value } = generator(seed)
    const [a, b] = pair()
    const result = subschema(a, b, { dialect: '2020-12' })
    counts[result.verdict]++
    if (result.verdict === 'unknown') continue
    const [inA, inB] = [oracle(a), oracle(b)]
    const separates = (candidate) => {
      try {
        return inA(candidate) && !inB(candidate)
      } catch {
        return undefined // Plain ajv throws on some schemas that have patternProperties beside a union.
      }
    }
    const against = result.verdict === 'yes' ? Array.from({ length: 400 }, () => value()).filter(separates) : []
    if (against.length > 0 || (result.verdict === 'no' && separates(result.witness) === false)) {
      faults.push(JSON.stringify({ seed, a, b, result, against: against[0] }))
    }
  }
  expect(faults).toEqual([])
  expect(Math.min(counts.yes, counts.no)).toBeGreaterThan(RUNS / 5)
  expect(counts.unknown).toBeLessThanOrEqual(RUNS / 100)
})

test('the list of breaks agrees with the verdict, and samples are valid', { timeout: 120_000 }, () => {
  for (const seed of seeds.slice(0, RUNS / 2)) {
    const [a, b] = generator(seed).pair()
    const { verdict } = subschema(a, b, { dialect: '2020-12' })
    const { breaks, undecided } = findBreaks(a, b)
    if (verdict !== 'unknown') expect(breaks.length > 0, `seed ${seed}`).toBe(verdict === 'no')
    expect(JSON.stringify(undecided), `seed ${seed}`).not.toContain('search stopped')
    const [inA, inB] = [compileSchema(a), compileSchema(b)]
    for (const { witness } of breaks) expect([inA(witness), inB(witness)], `seed ${seed}`).toEqual([true, false])
    if (inhabitant(a).verdict === 'inhabited') expect(inA(sample(a, { seed })), `seed ${seed}`).toBe(true)
  }
})

test('on graphs of definitions, no value contradicts a yes', { timeout: 120_000 }, () => {
  const counts = { yes: 0, no: 0 }
  for (const seed of seeds.slice(0, RUNS / 2)) {
    const { graphs, value } = generator(seed)
    const [a, b] = graphs()
    const { breaks, undecided } = findBreaks(a, b)
    expect(undecided, `seed ${seed}`).toEqual([])
    const [inA, inB] = [compileSchema(a), compileSchema(b)]
    const separates = (candidate) => inA(candidate) && !inB(candidate)
    const candidates = breaks.length > 0 ? [] : Array.from({ length: 200 }, () => value(3))
    expect(candidates.filter(separates), `seed ${seed}`).toEqual([])
    expect(
      breaks.filter(({ witness }) => !separates(witness)),
      `seed ${seed}`,
    ).toEqual([])
    counts[breaks.length > 0 ? 'no' : 'yes']++
  }
  expect(Math.min(counts.yes, counts.no)).toBeGreaterThan(RUNS / 20)
})

test('the prover, the run-time validator and its keyword-by-keyword form agree on every value', {
  timeout: 120_000,
}, () => {
  const verdicts = new Set()
  for (const seed of seeds) {
    const { pair, value, pick } = generator(seed)
    const [one, other] = pair()
    const closing = pick([{}, { unevaluatedProperties: false }, { unevaluatedItems: false }])
    const schema = pick([one, { items: one }, { [pick(['allOf', 'anyOf', 'oneOf'])]: [one, other], ...closing }])
    const question = new Question(canonicalRoot(schema), canonicalRoot(false), RUN_TIME)
    const whole = compileSchema(schema)
    for (const candidate of [inhabitant(schema).value ?? null, ...Array.from({ length: 30 }, () => value())]) {
      const expected = question.solver.holds(question.difference, candidate)
      const given = [whole(candidate), question.confirmed(candidate) !== undefined]
      expect(given, JSON.stringify({ seed, schema, candidate })).toEqual([expected, expected])
      verdicts.add(expected)
    }
  }
  expect(verdicts.size).toBe(2)
})

test('automata match what JavaScript matches, look-arounds included', () => {
  for (const seed of seeds) {
    const { below, pick } = generator(seed)
    const piece = (depth) => {
      if (depth === 0 || below(3) === 0) return pick(['a', 'b', '.', '[^a]', '^', '$', '\\b', '\\B', 'a*', 'b?'])
      const body = below(2) === 0 ? piece(depth - 1) + piece(depth - 1) : `${piece(depth - 1)}|${piece(depth - 1)}`
      if (below(3) === 0) return `(?${pick(['=', '!', '<=', '<!'])}${body})`
      return `(?:${body})${pick(['', '*', '+', '?', '{2}', '{2,3}'])}`
    }
    const source = piece(3) + piece(2)
    const language = patternLanguage(source, new Budget())
    for (let round = 0; round < 30; round++) {
      const text = Array.from({ length: below(6) }, () => pick(['a', 'b', '-'])).join('')
      expect(language.test(text), `/${source}/ on "${text}"`).toBe(new RegExp(source, 'u').test(text))
    }
  }
})
