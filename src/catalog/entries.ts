import { planModule } from '../codegen/plan.js'
import { inhabitant } from '../compat/prover/index.js'
import type { Scope } from '../compat/scope.js'
import { type TimelineEntry, timelines } from '../compat/timeline.js'
import { addTo } from '../contract/groups.js'
import type { Json } from '../contract/json.js'
import { producerSchema } from '../contract/producer-schema.js'
import { defineShape } from '../contract/shape.js'
import type { Contract, EventModel, LoadedSchema } from '../schema/model.js'
import { freeName } from '../schema/names.js'

/** What the catalog says about one event of one contract. */
export interface Entry {
  /** Its fragment in the page's address. */
  readonly id: string
  readonly event: EventModel
  readonly contract: Contract
  /** `orders`, as in the generated `ordersProducer`. */
  readonly clientPrefix: string
  /** The titles of the contracts that send and receive it. */
  readonly producers: readonly string[]
  readonly consumers: readonly string[]
  readonly history: readonly TimelineEntry[]
}

export async function entriesOf(scope: Scope): Promise<Entry[]> {
  const { contracts } = scope.loaded
  const wireNames = ({ type, topics }: EventModel): string[] => topics.map((topic) => JSON.stringify([type, topic]))
  const parties = { send: new Map<string, string[]>(), receive: new Map<string, string[]>() }
  for (const { title, events } of contracts) {
    for (const event of events) {
      for (const action of event.actions) for (const name of wireNames(event)) addTo(parties[action], name, title)
    }
  }
  const histories = await timelines(scope)
  const ids = new Set(['overview'])
  return planModule(contracts)
    .sections.flatMap(({ contract, prefix, eventNames }) =>
      contract.events.map((event) => ({ contract, prefix, eventNames, event })),
    )
    .map(({ contract, prefix, eventNames, event }, at) => {
      const id = freeName([eventNames.get(event.name) ?? event.name, `${prefix}-${event.name}`], (name) =>
        ids.has(name),
      )
      ids.add(id)
      const who = (action: keyof typeof parties): string[] => [
        ...new Set(wireNames(event).flatMap((name) => parties[action].get(name) ?? [])),
      ]
      const history = histories[at]?.entries ?? []
      return { id, event, contract, clientPrefix: prefix, producers: who('send'), consumers: who('receive'), history }
    })
}

/** The first of `examples` that a producer may write, or else a small value that it may. */
export function exampleOf({ schema }: LoadedSchema, examples: readonly Json[] = []): Json | undefined {
  const shape = defineShape(() => schema)
  const written = examples.find((example) => shape.checkWrite(example) === undefined)
  if (written !== undefined) return written
  const found = inhabitant(producerSchema(schema))
  return found.verdict === 'inhabited' ? found.value : undefined
}
