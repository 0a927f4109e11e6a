import { defineShape } from '../contract/shape.js'
import type { Contract, Finding } from './model.js'

/** A warning for each example that its own event's consumers would refuse. This loads ajv, so import it on demand. */
export function exampleWarnings(contracts: readonly Contract[]): Finding[] {
  return contracts.flatMap(({ events }) =>
    events.flatMap((event) => {
      const shape = defineShape(() => event.payload.schema)
      return event.examples.flatMap((example): Finding[] => {
        const violation = shape.checkRead(example.payload)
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
