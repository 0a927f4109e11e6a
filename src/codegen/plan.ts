import { type Definitions, nameOfReference, referencedNames } from '../contract/definitions.js'
import { addTo } from '../contract/groups.js'
import { isObject, type JsonSchema } from '../contract/json.js'
import { isAnnotation } from '../contract/producer-schema.js'
import { mapSubschemas } from '../contract/subschemas.js'
import { valueKey } from '../contract/values.js'
import { stemOf } from '../schema/json-schema/definition-names.js'
import type { Contract, EventModel, LoadedSchema } from '../schema/model.js'
import { camelCase, freeName, identifier, pascalCase } from '../schema/names.js'

export const PARTS = ['payload', 'headers', 'parameters'] as const

/** What one module declares, and under which names. */
export interface Plan {
  readonly sections: readonly Section[]
}

/** The declarations for one contract. What an earlier contract already declared is not repeated. */
export interface Section {
  readonly contract: Contract
  /** `orders`, as in `ordersProducer`. */
  readonly prefix: string
  readonly definitions: Definitions
  /** The exported name of each event, by the name in its contract. */
  readonly eventNames: ReadonlyMap<string, string>
  readonly typeNames: ReadonlyMap<string, string>
  readonly events: readonly PlannedEvent[]
  /** The shared schemas to declare, by their names in the contract. */
  readonly shared: readonly string[]
}

export interface PlannedEvent {
  readonly event: EventModel
  readonly name: string
  /** The shared schema that is the payload and has the event's name, so that the two are one type. */
  readonly merged: string | undefined
  readonly headersName: string | undefined
  readonly parametersName: string | undefined
}

/**
 * Gives out names: events first, then shared schemas. Where two contracts use one name for the same thing, it is
 * declared once. Where they use it for different things, the later one gets its contract's title in front.
 */
export function planModule(contracts: readonly Contract[]): Plan {
  const taken = new Set<string>()
  const take = (...candidates: [string, ...string[]]): string => {
    const name = freeName(candidates, (candidate) => taken.has(candidate))
    taken.add(name)
    return name
  }
  const eventHolders = new Map<string, { event: EventModel; name: string }[]>()
  const typeHolders = new Map<string, { definitions: Definitions; name: string }[]>()

  const drafts = contracts.map((contract) => {
    const title = titleOf(contract)
    const eventNames = new Map<string, string>()
    const fresh = contract.events.filter((event) => {
      const same = eventHolders.get(event.name)?.find((holder) => isSameEvent(holder.event, event))
      const name = same?.name ?? take(event.name, title + event.name)
      eventNames.set(event.name, name)
      if (!same) addTo(eventHolders, event.name, { event, name })
      return !same
    })
    return { contract, title, eventNames, fresh }
  })

  const sections = drafts.map(({ contract, title, eventNames, fresh }): Section => {
    const definitions = fresh[0]?.payload.definitions ?? {}
    const typeNames = new Map<string, string>()
    const hold = (definition: string, name: string): void => {
      typeNames.set(definition, name)
      addTo(typeHolders, definition, { definitions, name })
    }
    const merged = new Map(
      fresh.map((event) => [event, bareTarget(event.payload.root) === event.name ? event.name : undefined]),
    )
    for (const definition of merged.values()) if (definition) hold(definition, eventNames.get(definition) as string)

    const reached = new Set(
      fresh.flatMap((event) => PARTS.flatMap((part) => referencedNames(event[part]?.root ?? true))),
    )
    for (const name of reached) for (const next of referencedNames(definitions[name] ?? true)) reached.add(next)
    const shared = [...reached].sort().filter((definition) => {
      if (typeNames.has(definition)) return false
      const reference = { $ref: `#/$defs/${definition}` }
      const same = typeHolders
        .get(definition)
        ?.find((holder) => isSame(reference, holder.definitions, reference, definitions))
      if (same) typeNames.set(definition, same.name)
      else hold(definition, take(definition, eventNames.has(definition) ? `${definition}Schema` : title + definition))
      return !same
    })
    const events = fresh.map((event): PlannedEvent => {
      const name = eventNames.get(event.name) as string
      const partName = (part: LoadedSchema | undefined, suffix: string): string | undefined =>
        part && (typeNames.get(bareTarget(part.root) ?? '') ?? take(name + suffix))
      const [headersName, parametersName] = [
        partName(event.headers, 'Headers'),
        partName(event.parameters, 'Parameters'),
      ]
      return { event, name, merged: merged.get(event), headersName, parametersName }
    })
    const prefix = take(
      `${camelCase(title)}Producer`,
      `${camelCase(title)}${pascalCase(stemOf(contract.path))}Producer`,
    )
    return {
      contract,
      prefix: prefix.replace(/Producer(\d*)$/, '$1'),
      definitions,
      eventNames,
      typeNames,
      events,
      shared,
    }
  })
  return { sections }
}

function titleOf({ title }: Contract): string {
  const name = pascalCase(title)
  return /^\p{ID_Start}/u.test(name) ? name : identifier(`Contract ${name}`, 'Event')
}

/** The definition that a schema is nothing but a reference to. */
export function bareTarget(schema: JsonSchema): string | undefined {
  if (!isObject(schema) || typeof schema.$ref !== 'string') return undefined
  return Object.keys(schema).every((keyword) => keyword === '$ref' || isAnnotation(keyword))
    ? nameOfReference(schema.$ref)
    : undefined
}

/** A schema as a validator needs it: no annotations, and its references renamed. */
export function forValidation(schema: JsonSchema, nameOf: (definition: string) => string): JsonSchema {
  if (!isObject(schema)) return schema
  const essential: Record<string, unknown> = {}
  for (const keyword of Object.keys(schema)) if (!isAnnotation(keyword)) essential[keyword] = schema[keyword]
  if (typeof schema.$ref === 'string') essential.$ref = `#/$defs/${nameOf(nameOfReference(schema.$ref))}`
  return mapSubschemas(essential, (subschema) => forValidation(subschema, nameOf))
}

function isSame(a: JsonSchema, ofA: Definitions, b: JsonSchema, ofB: Definitions): boolean {
  const equal = (x: JsonSchema | undefined, y: JsonSchema | undefined): boolean =>
    x !== undefined && y !== undefined && valueKey(forValidation(x, String)) === valueKey(forValidation(y, String))
  if (!equal(a, b)) return false
  const reached = new Set(referencedNames(a))
  for (const name of reached) {
    if (!equal(ofA[name], ofB[name])) return false
    for (const next of referencedNames(ofA[name] ?? true)) reached.add(next)
  }
  return true
}

function isSameEvent(a: EventModel, b: EventModel): boolean {
  const facets = (e: EventModel): string => valueKey([e.type, e.topics, e.key, e.contentType, e.replies, e.refusals])
  return (
    facets(a) === facets(b) &&
    PARTS.every((part) => {
      const [x, y] = [a[part], b[part]]
      return x && y ? isSame(x.root, x.definitions, y.root, y.definitions) : x === y
    })
  )
}
