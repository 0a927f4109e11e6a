import { JSON_CONTENT_TYPE } from '../../contract/envelope.js'
import { isObject, type Json, type JsonSchema } from '../../contract/json.js'
import { isSchema } from '../../contract/subschemas.js'
import { fixedText, isCloudEvent, ownHeaders } from '../cloud-events.js'
import { checkSpelling, readKey, readMode } from '../extensions.js'
import { DEFAULT_DIALECT, dialectOfFormat, nameOfFormat } from '../json-schema/formats.js'
import { SchemaReader } from '../json-schema/schema-reader.js'
import type { EventModel, LoadedSchema } from '../model.js'
import type { Reading } from '../reading.js'
import type { Node } from '../source/node.js'
import type { Channel, Message } from './channels.js'
import { fieldOf, kafkaBinding, type Layers, mergePatch } from './layers.js'
import { readParameters } from './parameters.js'

const MESSAGE_FIELDS = {
  decisive: ['payload', 'traits', 'schemaFormat', 'contentType', 'x-key', 'x-refusal', 'x-compatibility'],
  others: `headers name messageId title summary description tags externalDocs bindings examples correlationId deprecated
    example schema oneOf`.split(/\s+/),
}

/** A message with its traits. In AsyncAPI 2 a trait overrides the message; in 3 the message wins. */
export function layersOfMessage({ node, references }: Message, major: 2 | 3, reading: Reading): Layers {
  const own = [...references.filter((reference) => Object.keys(reference.value as object).length > 1), node]
  const listed = fieldOf(own, 'traits')
  if (listed && !Array.isArray(listed.value))
    reading.problems.error(listed, 'invalid-document', '"traits" must be a list.')
  const traits = (listed?.children() ?? []).flatMap((trait) => reading.resolver.follow(trait) ?? [])
  for (const layer of [...own, ...traits]) checkSpelling(layer, MESSAGE_FIELDS, reading.problems)
  return major === 2 ? [...traits.reverse(), ...own] : [...own, ...traits.reverse()]
}

/** The format that a schema is written in, if that is not JSON Schema, and where it says so. */
export function foreignFormat(layers: Layers, field: string, reading: Reading): { at: Node; name: string } | undefined {
  const written = fieldOf(layers, field)
  const schema = reading.resolver.follow(written, 'quiet')
  const stated = schema?.get('schemaFormat') ?? (field === 'payload' ? fieldOf(layers, 'schemaFormat') : undefined)
  if (stated)
    return dialectOfFormat(stated.text ?? '') ? undefined : { at: stated, name: nameOfFormat(stated.text ?? '') }
  if (!written) return undefined
  if (schema?.get('type')?.value === 'record' || /\.avsc(#|$)/i.test(written.reference ?? ''))
    return { at: written, name: 'Avro' }
  return /\.proto(#|$)/i.test(written.reference ?? '') ? { at: written, name: 'Protobuf' } : undefined
}

/** An event before the other messages of its document have had their say on its type and replies. */
export interface Draft {
  readonly event: Omit<EventModel, 'type' | 'replies' | 'refusals'>
  /** The type that a schema fixes. */
  readonly fixedType: string | undefined
}

export function readMessage(
  name: string,
  message: Message,
  layers: Layers,
  within: { document: Node; schemas: SchemaReader; reading: Reading },
): Draft {
  const { document, schemas, reading } = within
  const { problems, resolver } = reading
  const written = fieldOf(layers, 'payload')
  if (!written)
    problems.warn(message.node, 'no-payload', `${name} has no payload schema, so it may hold any JSON value.`)
  const dialect = dialectOfFormat(fieldOf(layers, 'schemaFormat')?.text ?? '') ?? DEFAULT_DIALECT
  const payload = schemas.loaded(written ? schemas.read(written, dialect) : true, [written ?? message.node])
  const { definitions } = payload
  const cloudEvent = isCloudEvent(payload.root, definitions)

  const headerNodes = layers.flatMap((layer) => layer.get('headers') ?? [])
  const headers = headerNodes
    .map((node) => schemas.read(node, DEFAULT_DIALECT))
    .reduceRight<JsonSchema | undefined>(
      (weak, strong) => mergePatch(weak, strong, definitions) as JsonSchema,
      undefined,
    )

  const contentTypeNode = fieldOf(layers, 'contentType') ?? document.get('defaultContentType')
  const contentType = contentTypeNode?.text ?? JSON_CONTENT_TYPE
  if (contentTypeNode && !/json/i.test(contentType)) {
    problems.warn(contentTypeNode, 'content-type', `eventseal writes and reads only JSON, not ${contentType}.`)
  }

  const channels = [...message.channels] as [Channel, ...Channel[]]
  const keyNode = fieldOf(layers, 'x-key') ?? resolver.follow(written, 'quiet')?.get('x-key')
  const kafkaKey = kafkaBinding(layers, 'key', resolver, 'warning')
  const places = {
    topic: channels[0].topicNode,
    key: keyNode ?? kafkaKey,
    type: fieldOf(layers, 'name'),
    contentType: contentTypeNode,
  }
  const topics = channels.map((channel) => ({ ...channel, parameters: fieldOf(channel.layers, 'parameters') }))
  const prose = ['summary', 'description'].flatMap((field) => reading.prose(fieldOf(layers, field))?.trim() || [])
  const fixedType =
    (cloudEvent ? fixedText(payload.root, 'type', definitions) : undefined) ??
    (headers === undefined ? undefined : fixedText(headers, 'ce_type', definitions))
  const event: Draft['event'] = {
    name,
    topics: [...new Set(channels.map((channel) => channel.topic))] as [string, ...string[]],
    key: readKey(keyNode, payload, problems),
    keySchema: kafkaKey && readKeySchema(kafkaKey, reading),
    contentType,
    mode: readMode(fieldOf(layers, 'x-compatibility'), problems),
    cloudEvent,
    payload,
    headers:
      headers === undefined ? undefined : schemas.loaded(ownHeaders(headers, definitions), headerNodes as [Node]),
    parameters: readParameters(topics, schemas, reading),
    description: [...new Set(prose)].join('\n\n') || undefined,
    deprecated: fieldOf(layers, 'deprecated')?.value === true,
    examples: readExamples(fieldOf(layers, 'examples'), reading),
    actions: [...message.actions].sort(),
    placeOf: (facet) => ((facet && places[facet]) ?? message.node).place(),
  }
  return { event, fixedType }
}

function readKeySchema(key: Node, reading: Reading): LoadedSchema | undefined {
  const foreign = foreignFormat([key.parent as Node], 'key', reading)
  if (!foreign && isSchema(reading.resolver.follow(key, 'warning')?.value)) {
    // A reader of its own, so that a fault tolerated here is still an error in a payload that shares the schema.
    const schemas = new SchemaReader(reading)
    return reading.problems.tolerating(() => {
      const root = schemas.read(key, DEFAULT_DIALECT)
      return schemas.finish() ? schemas.loaded(root, [key]) : undefined
    })
  }
  const message = `The Kafka key is ${foreign?.name ?? 'not a schema'}, so it is ignored. To name the key's field, use x-key.`
  return reading.problems.warn(key, 'invalid-document', message)
}

function readExamples(list: Node | undefined, { resolver }: Reading): EventModel['examples'] {
  return (resolver.follow(list, 'quiet')?.children() ?? []).flatMap((entry) => {
    const written = resolver.follow(entry, 'quiet')?.at('payload')
    const payload = isObject(written?.value) ? resolver.follow(written, 'quiet') : written
    return payload ? [{ payload: payload.value as Json, place: () => payload.place() }] : []
  })
}
