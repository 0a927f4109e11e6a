import { type Definitions, withDefinitions } from './definitions.js'
import { JSON_CONTENT_TYPE } from './envelope.js'
import type { JsonSchema } from './json.js'
import { defineShape, type Shape } from './shape.js'

/** What generated code says about one message. */
export interface EventDefinition<Name extends string = string> {
  name: Name
  /** The CloudEvents type on the wire. Defaults to `name`. */
  type?: string
  /** One topic or several; `{name}` marks a parameter. */
  topic: string | readonly [string, ...string[]]
  /** A JSON pointer to the partition key in the payload. */
  key?: string
  contentType?: string
  /** The payload schema describes a whole structured-mode CloudEvent, not its `data`. */
  cloudEvent?: boolean
  payload: JsonSchema
  headers?: JsonSchema
  parameters?: JsonSchema
  /** Gives the shared schemas that the others refer to as `#/$defs/<Name>`. It is called once, when first needed. */
  schemas?: () => Definitions
}

/** The headers or topic parameters of an event that declares none. */
export type None = Record<never, never>

/** Describes one event to the runtime: where it goes and what it may hold. */
export interface EventType<Data = unknown, Name extends string = string, Headers = None, Parameters = None> {
  readonly name: Name
  readonly type: string
  /** The first of `topics`, and where the event goes unless `publish` names another. */
  readonly topic: string
  readonly topics: readonly string[]
  readonly key: string | undefined
  readonly contentType: string
  readonly cloudEvent: boolean
  readonly payload: Shape
  readonly headers: Shape | undefined
  readonly parameters: Shape | undefined
  /** All the events generated with this one. A message with no type is matched against those on its topic. */
  siblings: readonly AnyEventType[]
  /** True for what a consumer accepts. */
  is(data: unknown): data is Data
  /** Carries the types. Absent at run time. */
  readonly '~types'?: { data: Data; headers: Headers; parameters: Parameters }
}

export type AnyEventType = EventType<unknown, string, unknown, unknown>

export type DataOf<Type extends AnyEventType> = NonNullable<Type['~types']>['data']
export type HeadersOf<Type extends AnyEventType> = NonNullable<Type['~types']>['headers']
export type ParametersOf<Type extends AnyEventType> = NonNullable<Type['~types']>['parameters']

export function defineEvent<Data, Name extends string = string, Headers = None, Parameters = None>(
  definition: EventDefinition<Name>,
): EventType<Data, Name, Headers, Parameters> {
  const topics = typeof definition.topic === 'string' ? ([definition.topic] as const) : definition.topic
  const shapeOf = (schema: JsonSchema): Shape => defineShape(() => selfContained(schema, definition.schemas))
  const payload = shapeOf(definition.payload)
  return {
    name: definition.name,
    type: definition.type ?? definition.name,
    topic: topics[0],
    topics,
    key: definition.key,
    contentType: definition.contentType ?? JSON_CONTENT_TYPE,
    cloudEvent: definition.cloudEvent ?? false,
    payload,
    headers: definition.headers === undefined ? undefined : shapeOf(definition.headers),
    parameters: definition.parameters === undefined ? undefined : shapeOf(definition.parameters),
    siblings: [],
    is: (data): data is Data => payload.checkRead(data) === undefined,
  }
}

const tables = new WeakMap<() => Definitions, Definitions>()

function selfContained(schema: JsonSchema, schemas: EventDefinition['schemas']): JsonSchema {
  if (!schemas) return schema
  const table = tables.get(schemas) ?? schemas()
  tables.set(schemas, table)
  return withDefinitions(schema, table)
}

/** A message that asks another service to act, with the replies that it can get. */
export type CommandType<
  Request extends AnyEventType = AnyEventType,
  Reply extends AnyEventType = AnyEventType,
  Refusal extends AnyEventType = AnyEventType,
> = Request & { readonly replies: readonly Reply[]; readonly refusals: readonly Refusal[] }

export function defineCommand<
  Request extends AnyEventType,
  Reply extends AnyEventType,
  Refusal extends AnyEventType = never,
>(
  request: Request,
  answers: { replies: readonly Reply[]; refusals?: readonly Refusal[] },
): CommandType<Request, Reply, Refusal> {
  return Object.assign(request, { replies: answers.replies, refusals: answers.refusals ?? [] })
}

/** Makes the events of one generated module known to each other. */
export function defineEvents<const Types extends readonly AnyEventType[]>(types: Types): Types {
  for (const type of types) type.siblings = types
  return types
}
