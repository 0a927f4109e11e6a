import { subschema } from 'eventseal/compat'
import { expect, test } from 'vitest'
import { corpusPairs } from './corpus.js'
import { oracle } from './generate.js'

const pairs = corpusPairs()

test.skipIf(pairs.length === 0)(
  'every corpus verdict is right, and plain ajv confirms each witness',
  () => {
    for (const { id, dialect, ...pair } of pairs) {
      const directions = [
        [pair.old, pair.new, pair.oldInNew],
        [pair.new, pair.old, pair.newInOld],
      ]
      for (const [a, b, label] of directions.filter(([, , label]) => label !== null)) {
        const result = subschema(a, b, { dialect })
        expect(result.verdict, id).toBe(label)
        if (result.verdict !== 'no') continue
        expect(
          [a, b].map((schema) => oracle(schema, dialect)(result.witness)),
          id,
        ).toEqual([true, false])
      }
    }
  },
  180_000,
)
