import { checkSpelling, readFlag, readMode } from '../extensions.js'
import { nameFor, stemOf } from '../json-schema/definition-names.js'
import { SchemaReader } from '../json-schema/schema-reader.js'
import type { Contract, EventModel } from '../model.js'
import type { Reading } from '../reading.js'
import { forEachMapping, type Node } from '../source/node.js'
import { DATA_FILE } from '../source/sources.js'
import { findMessages, type Message } from './channels.js'
import { fieldOf, type Layers } from './layers.js'
import { type Draft, foreignFormat, layersOfMessage, readMessage } from './message.js'
import { type Naming, nameMessages } from './message-names.js'

const DOCUMENT_FIELDS = {
  decisive: ['channels', 'operations', 'defaultContentType', 'x-compatibility'],
  others: ['asyncapi', 'id', 'info', 'servers', 'components', 'tags', 'externalDocs'],
}

export function isAsyncApi(root: Node): boolean {
  return root.at('asyncapi') !== undefined
}

export function readAsyncApi(document: Node, reading: Reading): Contract | undefined {
  const { problems, resolver } = reading
  const version = document.at('asyncapi') as Node
  const major = Number(/^\d+/.exec(version.text ?? '')?.[0])
  if (major !== 2 && major !== 3) {
    return problems.error(
      version,
      'unsupported-version',
      'eventseal reads AsyncAPI 2.x and 3.x, such as asyncapi: 3.0.0.',
    )
  }
  checkSpelling(document, DOCUMENT_FIELDS, problems)

  const schemas = new SchemaReader(reading)
  for (const entry of resolver.follow(document.get('components')?.get('schemas'), 'quiet')?.children() ?? []) {
    const isAlias = entry.reference !== undefined && Object.keys(entry.value as object).length === 1
    schemas.reserve((isAlias && resolver.follow(entry, 'quiet')) || entry, nameFor(entry))
  }

  const messages = findMessages(document, major, reading)
  const layers = new Map(messages.map((message) => [message, layersOfMessage(message, major, reading)]))
  const names = nameMessages(layers)
  const drafts = new Map<Message, Draft>()
  for (const [message, own] of layers) {
    const { name } = names.get(message) as Naming
    if (isSupported(name, own, reading))
      drafts.set(message, readMessage(name, message, own, { document, schemas, reading }))
  }
  schemas.finish()
  if (!reading.options.quiet) warnOfDanglingReferences(document, reading)

  const types = wireTypes(drafts, layers, names, reading)
  const isRefusal = (message: Message): boolean => readFlag(fieldOf(layers.get(message) ?? [], 'x-refusal'), problems)
  const events = Array.from(drafts, ([message, { event }]): EventModel => {
    const answers = (refusing: boolean): string[] =>
      [...message.replies].flatMap((reply) => (isRefusal(reply) === refusing && drafts.get(reply)?.event.name) || [])
    return Object.assign(event, {
      type: types.get(message) as string,
      replies: answers(false),
      refusals: answers(true),
    })
  })
  const info = resolver.follow(document.get('info'), 'warning')
  return {
    kind: 'asyncapi',
    path: document.source.file,
    title: info?.get('title')?.text?.trim() || stemOf(document.source.file),
    description: reading.prose(info?.get('description')),
    mode: readMode(document.get('x-compatibility') ?? info?.get('x-compatibility'), problems) ?? 'additive',
    events,
  }
}

function isSupported(name: string, layers: Layers, reading: Reading): boolean {
  const { problems, options } = reading
  const field = ['payload', 'headers'].find((candidate) => foreignFormat(layers, candidate, reading))
  const foreign = field && foreignFormat(layers, field, reading)
  if (!foreign) return true
  const fault = `${name} has its ${field} in ${foreign.name}, and eventseal reads only JSON Schema and OpenAPI schemas.`
  if (options.skipUnsupported) problems.warn(foreign.at, 'unsupported-format', `${fault} It is left out.`)
  else problems.error(foreign.at, 'unsupported-format', `${fault}\nTo use the other messages, pass --skip-unsupported.`)
  return false
}

/** Messages of one name keep it as their type, unless they also share a topic, where a consumer must tell them apart. */
function wireTypes(
  drafts: ReadonlyMap<Message, Draft>,
  layers: ReadonlyMap<Message, Layers>,
  names: ReadonlyMap<Message, Naming>,
  { problems }: Reading,
): Map<Message, string> {
  const types = new Map<Message, string>()
  const users = new Map<string, Map<string, number>>()
  for (const [message, { event, fixedType }] of drafts) {
    const type = fixedType ?? (fieldOf(layers.get(message) ?? [], 'name')?.text || (names.get(message) as Naming).plain)
    const byTopic = users.get(type) ?? new Map<string, number>()
    for (const topic of event.topics) byTopic.set(topic, (byTopic.get(topic) ?? 0) + 1)
    types.set(message, type)
    users.set(type, byTopic)
  }
  for (const [message, { event, fixedType }] of drafts) {
    const { name, topics } = event
    const type = types.get(message) as string
    const shared = topics.find((topic) => (users.get(type)?.get(topic) ?? 0) > 1)
    const keeps = shared === undefined || fixedType !== undefined || name === names.get(message)?.plain
    types.set(message, keeps ? type : name)
    if (shared === undefined || (keeps && fixedType === undefined)) continue
    const outcome = keeps ? 'so a consumer cannot tell them apart by it' : `so this one goes by "${name}"`
    const text = `Several messages on the topic ${shared} have the type "${type}", ${outcome}. Give each its own name.`
    problems.warn(message.node, 'duplicate-type', text)
  }
  return types
}

/** References that no event depends on are still worth a word. */
function warnOfDanglingReferences(document: Node, { resolver }: Reading): void {
  forEachMapping(document, (mapping) => {
    const written = mapping.reference === undefined ? undefined : mapping.at('$ref')
    if (written && DATA_FILE.test(resolver.fileOf(written) ?? '.json')) resolver.target(written, 'warning')
  })
}
