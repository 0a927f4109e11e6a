import { type Definitions, withDefinitions } from '../contract/definitions.js'
import type { JsonSchema } from '../contract/json.js'
import type { Contract, EventModel, Mode } from '../schema/model.js'
import { digest, fingerprint } from './fingerprint.js'

/** The parts of an event that a schema describes. */
export const PARTS = ['payload', 'headers', 'parameters', 'keySchema'] as const
export type Part = (typeof PARTS)[number]

/** All that an event promises on the wire. */
export interface Snapshot extends Partial<Record<Part, JsonSchema>> {
  /** Equal for two snapshots that promise the same. The name and the mode are no part of it. */
  readonly fingerprint: string
  readonly mode: Mode
  readonly type: string
  readonly topics: readonly string[]
  readonly key?: string
  readonly contentType: string
  readonly cloudEvent: boolean
}

/** An event as one revision of a document has it. */
export interface NamedEvent {
  readonly name: string
  readonly snapshot: Snapshot
  /** What the snapshot's schemas refer to, unless they have `$defs` of their own. */
  readonly definitions: Definitions
}

export interface LoadedEvent extends NamedEvent {
  readonly model: EventModel
}

/** One file with events: an AsyncAPI document, or a plain schema. Versions are kept for each. */
export interface Document {
  readonly kind: Contract['kind']
  readonly path: string
  readonly title: string
  readonly mode: Mode
  readonly events: readonly LoadedEvent[]
}

export function documentsOf(contracts: readonly Contract[]): Document[] {
  return contracts.flatMap(({ kind, path, title, mode, events: models }): Document | Document[] => {
    const events = models.map((model) => loadedEvent(model, model.mode ?? mode))
    if (kind === 'asyncapi') return { kind, path, title, mode, events }
    return events.map((event) => {
      return { kind, path: event.model.placeOf().file, title: event.name, mode: event.snapshot.mode, events: [event] }
    })
  })
}

export function loadedEvent(model: EventModel, mode: Mode): LoadedEvent {
  const { type, topics, key, contentType, cloudEvent, payload } = model
  const wire = { type, topics, ...(key !== undefined && { key }), contentType, cloudEvent }
  const schemas: Partial<Record<Part, JsonSchema>> = {}
  for (const part of PARTS) {
    const loaded = model[part]
    if (loaded) schemas[part] = loaded.definitions === payload.definitions ? loaded.root : loaded.schema
  }
  let print: string | undefined
  const snapshot = {
    get fingerprint(): string {
      print ??= digest([{ ...wire, topics: topics.toSorted() }, printsOf(model)])
      return print
    },
    mode,
    ...wire,
    ...schemas,
  }
  return { name: model.name, snapshot, definitions: payload.definitions, model }
}

function printsOf(model: EventModel): Partial<Record<Part, string>> {
  const prints: Partial<Record<Part, string>> = {}
  for (const part of PARTS) {
    const loaded = model[part]
    if (loaded) prints[part] = fingerprint(loaded.root, loaded.definitions)
  }
  return prints
}

/** One part of an event as a self-contained schema. */
export function schemaOf({ snapshot, definitions }: NamedEvent, part: Part): JsonSchema | undefined {
  const root = snapshot[part]
  return typeof root === 'object' && !root.$defs ? withDefinitions(root, definitions) : root
}
