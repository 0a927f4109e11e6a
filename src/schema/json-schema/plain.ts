import { basename } from 'node:path'
import { closest } from '../../contract/closest.js'
import { JSON_CONTENT_TYPE } from '../../contract/envelope.js'
import { addTo } from '../../contract/groups.js'
import { isObject, type Json } from '../../contract/json.js'
import { readParameters } from '../asyncapi/parameters.js'
import { fixedText, isCloudEvent } from '../cloud-events.js'
import { checkSpelling, readKey, readMode } from '../extensions.js'
import type { Contract, EventModel } from '../model.js'
import { identifier, pascalCase } from '../names.js'
import type { Reading } from '../reading.js'
import type { Node } from '../source/node.js'
import { stemOf } from './definition-names.js'
import { DEFAULT_DIALECT } from './formats.js'
import { TYPES } from './keywords.js'
import { SchemaReader } from './schema-reader.js'

const EXTENSIONS = { decisive: ['x-topic', 'x-key', 'x-compatibility'], others: [] }

/** The contract that JSON Schema files make, each an event. `path` is the one file, or their folder. */
export function readPlainSchemas(path: string, roots: readonly Node[], reading: Reading): Contract {
  const schemas = new SchemaReader(reading)
  const named = nameFiles(path, roots, reading)
  for (const [name, root] of named) schemas.reserve(root, name)
  const events = [...named].map(([name, root]) => readEvent(name, root, schemas, reading))
  schemas.finish()
  const single = roots[0]?.source.file === path ? events[0] : undefined
  return {
    kind: 'json-schema',
    path,
    title: single?.name ?? basename(path),
    description: single?.description,
    mode: single?.mode ?? 'additive',
    events,
  }
}

/** By title. Files that share one go by their file names, and then by their paths. */
function nameFiles(path: string, roots: readonly Node[], { problems }: Reading): Map<string, Node> {
  const named = new Map<string, Node>()
  const fromPath = (root: Node): string =>
    root.source.file.slice(path.length).replace(/[^\\/]*$/, '') + stemOf(root.source.file)
  const fromStem = (root: Node): string => stemOf(root.source.file)
  const fromTitle = (root: Node): string => {
    const title = root.get('title')?.text ?? ''
    return pascalCase(title) === '' ? fromStem(root) : title
  }
  let unnamed = roots
  for (const source of [
    fromTitle,
    (root: Node) => (/^v?\d/i.test(fromStem(root)) ? fromPath(root) : fromStem(root)),
    fromPath,
  ]) {
    const wanted = new Map<string, Node[]>()
    for (const root of unnamed) addTo(wanted, identifier(source(root), 'Event'), root)
    unnamed = [...wanted].flatMap(([name, rivals]) => {
      if (rivals.length > 1 || named.has(name)) return rivals
      named.set(name, rivals[0] as Node)
      return []
    })
  }
  for (const root of unnamed) {
    problems.error(
      root,
      'duplicate-name',
      'Another schema has the same title and the same file name. Give each its own title.',
    )
  }
  return new Map([...named].sort(([, a], [, b]) => (a.source.file < b.source.file ? -1 : 1)))
}

function readEvent(name: string, root: Node, schemas: SchemaReader, reading: Reading): EventModel {
  const { problems } = reading
  checkSpelling(root, EXTENSIONS, problems)
  const payload = schemas.loaded(schemas.refer(root, DEFAULT_DIALECT), [root])
  const cloudEvent = isCloudEvent(payload.root, payload.definitions)
  const topicNode = root.get('x-topic')
  if (topicNode && !topicNode.text)
    problems.error(topicNode, 'invalid-extension', 'x-topic must be the name of a topic.')
  const topic = topicNode?.text ?? name
  const places = { topic: topicNode, key: root.get('x-key'), type: root.get('title'), contentType: undefined }
  const examples = Array.isArray(root.get('examples')?.value) ? root.get('examples')?.children() : undefined
  return {
    name,
    type: (cloudEvent ? fixedText(payload.root, 'type', payload.definitions) : undefined) ?? name,
    topics: [topic],
    key: readKey(places.key, payload, problems),
    keySchema: undefined,
    contentType: JSON_CONTENT_TYPE,
    mode: readMode(root.get('x-compatibility'), problems),
    cloudEvent,
    payload,
    headers: undefined,
    parameters: readParameters([{ topic, topicNode: topicNode ?? root }], schemas, reading),
    description: reading.prose(root.get('description')),
    deprecated: root.get('deprecated')?.value === true,
    examples: (examples ?? []).map((example) => ({ payload: example.value as Json, place: () => example.place() })),
    actions: [],
    replies: [],
    refusals: [],
    placeOf: (facet) => ((facet && places[facet]) ?? root).place(),
  }
}

const LIBRARY = /^(\$(schema|id|comment|defs)|id|definitions|title|description|x-.*)$/

/** Whether a file says anything about a value, as opposed to holding data, or only definitions for others to use. */
export function describesValue({ value }: Node): boolean {
  if (!isObject(value)) return typeof value === 'boolean'
  const keywords = Object.keys(value)
  if (keywords.every((keyword) => LIBRARY.test(keyword))) return !holdsDefinitions(value) && isMarked(value)
  if (value.openapi || value.swagger) return false
  // A slip in a schema must be reported, so a near miss counts too.
  return (
    isMarked(value) ||
    [value.type].flat().some((type) => closest(String(type), TYPES)) ||
    keywords.some((keyword) => closest(keyword, STRUCTURE) && typeof value[keyword] === 'object') ||
    keywords.some((keyword) => closest(keyword, ['type']) && TYPES.includes(String(value[keyword]))) ||
    '$ref' in value ||
    'const' in value
  )
}

const STRUCTURE = 'properties required allOf anyOf oneOf enum not patternProperties additionalProperties'.split(' ')

function isMarked(value: Record<string, unknown>): boolean {
  return /json-schema\.org|iglucentral\.com/.test(String(value.$schema)) || 'x-topic' in value
}

export function holdsDefinitions(value: unknown): boolean {
  return isObject(value) && ('$defs' in value || 'definitions' in value)
}
