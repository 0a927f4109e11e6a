import { defineShape } from '../contract/shape.js'
import { interruptible } from './interruptible.js'
import type { Contract, Finding } from './model.js'

const TOO_SLOW = { pointer: '', problem: 'takes too long to check, so a pattern may backtrack badly' }

/** A warning for each example that its own event's consumers would refuse. This loads ajv, so import it on demand. */
export function exampleWarnings(contracts: readonly Contract[]): Finding[] {
  return contracts.flatMap(({ events }) =>
    events.flatMap((event) => {
      const shape = defineShape(() => event.payload.schema)
      // Compiles now, so that the time limit below is the example's alone.
      if (event.examples.length > 0) shape.checkRead(null)
      return event.examples.flatMap((example): Finding[] => {
        const [violation] = interruptible(() => [shape.checkRead(example.payload)]) ?? [TOO_SLOW]
        if (!violation) return []
        const { pointer, problem } = violation
        const message = `This example of ${event.name} does not fit its schema: ${pointer || 'the payload'} ${problem}.`
        return [
          { rule: 'invalid-example', severity: 'warning', event: event.name, pointer, ...example.place(), message },
        ]
      })
    }),
  )
}
