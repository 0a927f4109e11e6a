import { DIALECTS, type Dialect, dialectOf } from '../dialect.js'
import type { Problems } from '../problems.js'
import type { Node } from '../source/node.js'

export const DEFAULT_DIALECT: Dialect = 'draft-07'

/** The dialect that an AsyncAPI `schemaFormat` means; undefined if it is not JSON Schema. */
export function dialectOfFormat(format: string): Dialect | undefined {
  const [type = '', version = ''] = format.toLowerCase().split(/\s*;\s*version\s*=\s*"?/)
  if (/^application\/vnd\.(aai\.)?asyncapi(\+json|\+yaml)?$/.test(type)) return DEFAULT_DIALECT
  if (/^application\/vnd\.oai\.openapi(\+json|\+yaml)?$/.test(type)) {
    return /^3\.[1-9]/.test(version) ? '2020-12' : DEFAULT_DIALECT
  }
  if (!/^application\/(schema\+(json|yaml)|json|yaml)(;|$)/.test(type)) return undefined
  return version === '' ? DEFAULT_DIALECT : DIALECTS.find((dialect) => version.includes(dialect))
}

/** What people call a format that is not JSON Schema. */
export function nameOfFormat(format: string): string {
  const known = ['Avro', 'Protobuf', 'RAML'].find((name) => format.toLowerCase().includes(name.toLowerCase()))
  return known ? `${known} ("${format}")` : `the unknown schemaFormat "${format}"`
}

/** The schema inside AsyncAPI 3's `{ schemaFormat, schema }`. */
export function unwrap(wrapper: Node, problems: Problems): { node: Node; dialect: Dialect } | undefined {
  const format = wrapper.get('schemaFormat')?.text ?? ''
  const dialect = dialectOfFormat(format)
  const node = wrapper.get('schema')
  if (!dialect) {
    const message = `This schema is in ${nameOfFormat(format)}, and eventseal reads only JSON Schema and OpenAPI schemas.`
    return problems.error(wrapper.at('schemaFormat') ?? wrapper, 'unsupported-format', message)
  }
  if (node) return { node, dialect }
  return problems.error(wrapper, 'invalid-schema', 'Beside "schemaFormat", the schema itself goes under "schema".')
}

/** The dialect that the nearest `$schema` or `schemaFormat` around a node states. */
export function dialectAround(node: Node | undefined): Dialect | undefined {
  if (!node) return undefined
  const format = node.get('schemaFormat')?.text
  return (
    dialectOf(node.get('$schema')?.value) ??
    (format ? dialectOfFormat(format) : undefined) ??
    dialectAround(node.parent)
  )
}
