import { addTo } from '../../contract/groups.js'
import type { JsonSchema } from '../../contract/json.js'
import { valueKey } from '../../contract/values.js'
import { DEFAULT_DIALECT } from '../json-schema/formats.js'
import type { SchemaReader } from '../json-schema/schema-reader.js'
import type { LoadedSchema } from '../model.js'
import type { Reading } from '../reading.js'
import type { Node } from '../source/node.js'

export interface Topic {
  readonly topic: string
  readonly topicNode: Node
  /** The parameter objects of its channel. */
  readonly parameters?: Node | undefined
}

/** An object schema for the `{parameters}` in an event's topics. Those that all its topics have are required. */
export function readParameters(
  topics: readonly Topic[],
  schemas: SchemaReader,
  reading: Reading,
): LoadedSchema | undefined {
  const found = new Map<string, JsonSchema[]>()
  for (const { topic, parameters } of topics) {
    for (const name of new Set(topic.match(/(?<=\{)[^{}]+(?=\})/g))) {
      const written = reading.resolver.follow(reading.resolver.follow(parameters)?.get(name))
      addTo(found, name, readParameter(written, schemas, reading))
    }
  }
  if (found.size === 0) return undefined
  const properties = [...found].map(([name, choices]) => {
    const distinct = [...new Map(choices.map((schema) => [valueKey(schema), schema])).values()]
    return [name, distinct.length === 1 ? distinct[0] : { anyOf: distinct }]
  })
  const required = [...found].filter(([, choices]) => choices.length === topics.length).map(([name]) => name)
  const [{ parameters, topicNode }] = topics as [Topic]
  return schemas.loaded({ type: 'object', properties: Object.fromEntries(properties), required }, [
    parameters ?? topicNode,
  ])
}

function readParameter(parameter: Node | undefined, schemas: SchemaReader, reading: Reading): JsonSchema {
  const description = reading.prose(parameter?.get('description'))
  const written = parameter?.get('schema')
  const values = parameter
    ?.get('enum')
    ?.children()
    .map((value) => String(value.value))
  const fallback = parameter?.get('default')?.text
  const schema = written
    ? schemas.read(written, DEFAULT_DIALECT)
    : { type: 'string', ...(values?.length && { enum: values }), ...(fallback !== undefined && { default: fallback }) }
  return description === undefined || typeof schema === 'boolean' ? schema : { description, ...schema }
}
