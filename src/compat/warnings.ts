import type { Contract, Finding, Loaded } from '../schema/model.js'

/** For fewer events than this, compiling their validators costs less than loading the prover. */
const MANY_EVENTS = 25

/** The faults that leave types and validators right. What checks the examples is loaded only if there are some. */
export async function contractWarnings({ contracts, warnings }: Loaded): Promise<Finding[]> {
  const withExamples = (among: readonly Contract[]): number =>
    among.flatMap(({ events }) => events).filter(({ examples }) => examples.length > 0).length
  let doubtful = contracts
  if (withExamples(contracts) >= MANY_EVENTS) {
    const { eventsWithDoubtfulExamples } = await import('./examples.js')
    doubtful = contracts.map((contract) => ({ ...contract, events: eventsWithDoubtfulExamples(contract) }))
  }
  if (withExamples(doubtful) === 0) return [...warnings]
  return [...warnings, ...(await import('../schema/examples.js')).exampleWarnings(doubtful)]
}
