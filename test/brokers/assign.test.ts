import fc from 'fast-check'
import { expect, test } from 'vitest'
import { assign } from '../../src/brokers/kafka/group/assign.js'
import { nameOf } from '../../src/brokers/kafka/wire/replies.js'

const TOPICS = [
  ['a', 1],
  ['b', 3],
  ['c', 7],
  ['d', 12],
]
/** A group's members over time, each with the topics that it wants. */
const history = fc.array(
  fc.dictionary(fc.constantFrom('m1', 'm2', 'm3', 'm4', 'm5'), fc.subarray(TOPICS), { minKeys: 1 }),
)

test('a partition never passes straight from one member to another, and two rounds share all evenly', () => {
  const property = fc.property(history, (groups) => {
    let owned = {}
    for (const group of groups) {
      const ids = Object.keys(group)
      function rebalance() {
        const shares = assign(new Map(ids.map((id) => [id, { topics: group[id], owned: owned[id] ?? [] }])))
        const given = Object.fromEntries(ids.map((id) => [id, shares.get(id).map(nameOf).sort()]))
        for (const id of ids) {
          const othersHold = ids.filter((other) => other !== id).flatMap((other) => owned[other] ?? [])
          expect(given[id].filter((name) => othersHold.includes(name))).toEqual([])
        }
        owned = given
        return given
      }
      rebalance()
      const settled = rebalance()
      expect(rebalance()).toEqual(settled)
      for (const [topic, partitions] of new Set(Object.values(group).flat())) {
        const takers = ids.filter((id) => group[id].some(([name]) => name === topic))
        const shares = takers.map((id) => settled[id].filter((name) => name.startsWith(topic)))
        expect([shares.flat().length, new Set(shares.flat()).size]).toEqual([partitions, partitions])
        const sizes = shares.map(({ length }) => length)
        expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1)
      }
    }
  })
  fc.assert(property, { seed: 1, numRuns: 200 })
})

test('topics of one partition are spread over the members', () => {
  const topics = ['a', 'b', 'c', 'd'].map((topic) => [topic, 1])
  const shares = assign(new Map(['m1', 'm2'].map((id) => [id, { topics, owned: [] }])))
  expect([...shares.values()].map(({ length }) => length)).toEqual([2, 2])
})
