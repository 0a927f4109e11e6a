import type { Finding, Loaded } from '../schema/model.js'

/** The faults that leave types and validators right. Examples need ajv, which is loaded only if there are some. */
export async function contractWarnings({ contracts, warnings }: Loaded): Promise<Finding[]> {
  const hasExamples = contracts.some(({ events }) => events.some(({ examples }) => examples.length > 0))
  return [...warnings, ...(hasExamples ? (await import('../schema/examples.js')).exampleWarnings(contracts) : [])]
}
