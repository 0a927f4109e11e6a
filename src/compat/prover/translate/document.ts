import { unescape as unescapeUri } from 'node:querystring'
import { EventsealError } from '../../../contract/errors.js'
import {
  isObject,
  type JsonSchema,
  joinPointer,
  pointerStep,
  type SchemaObject,
  splitPointer,
  valueAt,
} from '../../../contract/json.js'
import { isSchema, SUBSCHEMA_KEYWORDS } from '../../../contract/subschemas.js'
import { type Dialect, dialectOf, REFERENCE_KEYWORDS, type Upgraded, upgradeNode } from '../../../schema/dialect.js'

/** A schema with a URI of its own, against which the references inside it are resolved. */
interface Resource {
  readonly uri: string
  readonly pointer: string
  readonly dialect: Dialect
  readonly anchors: Map<string, string>
  readonly dynamicAnchors: Map<string, string>
}

/** For each dynamic anchor, the pointer to the outermost schema on the way here that has it. */
type Scope = ReadonlyMap<string, string>

type Children = ReadonlyMap<string, SchemaNode>

const NO_CHILDREN: Children = new Map()
const NO_SCOPE: Scope = new Map()
const DATA_KEYWORDS = new Set(['const', 'enum', 'default', 'examples', 'example'])
/** `$recursiveAnchor` is a dynamic anchor with no name. */
const RECURSIVE = ''

/** One schema, with everything in it that a reference can name. */
export class SchemaDocument {
  readonly root: SchemaNode
  readonly label: string
  readonly #source: JsonSchema
  readonly #byUri = new Map<string, Resource>()
  readonly #byPointer = new Map<string, Resource>()
  readonly #nodes = new Map<string, SchemaNode>()

  constructor(source: JsonSchema, dialect: Dialect, label: string) {
    this.label = label
    this.#source = source
    this.#index(source, [], this.#addResource('schema://document/root', '', dialect), false)
    this.root = this.node(source, '', undefined)
  }

  invalid(pointer: string, problem: string): EventsealError {
    return new EventsealError('SCHEMA_INVALID', `${this.label} is not valid: #${pointer} ${problem}.`)
  }

  node(source: unknown, pointer: string, from: SchemaNode | undefined, within = from?.resource): SchemaNode {
    if (!isSchema(source)) throw this.invalid(pointer, 'must be a schema: an object, true or false')
    const resource = this.#byPointer.get(pointer) ?? (within as Resource)
    let scope: Scope = from?.scope ?? NO_SCOPE
    if (resource.dynamicAnchors.size > 0) scope = new Map([...resource.dynamicAnchors, ...scope])
    const key = scope.size === 0 ? pointer : JSON.stringify([pointer, ...[...scope].sort()])
    let node = this.#nodes.get(key)
    if (!node) {
      node = new SchemaNode(this, source, pointer, resource, scope)
      this.#nodes.set(key, node)
    }
    return node
  }

  /** The schema that a reference leads to, or its URI if that is in another document. */
  resolve(from: SchemaNode, keyword: string): SchemaNode | string {
    const reference = from.keywords[keyword]
    const fail = (): EventsealError =>
      this.invalid(`${from.pointer}/${keyword}`, `refers to ${reference}, which is not there`)
    if (typeof reference !== 'string') throw this.invalid(`${from.pointer}/${keyword}`, 'must be a string')
    const { uri, fragment } = locate(reference, from.resource.uri)
    const resource = uri === from.resource.uri ? from.resource : this.#byUri.get(uri)
    if (!resource) return `${uri.replace('schema://document/', '')}#${fragment}`
    const isPointer = fragment === '' || fragment.startsWith('/')
    let pointer = isPointer ? resource.pointer + fragment : resource.anchors.get(fragment)
    if (keyword !== '$ref' && resource.dynamicAnchors.has(fragment)) pointer = from.scope.get(fragment) ?? pointer
    const target = pointer === undefined ? undefined : valueAt(this.#source, splitPointer(pointer))
    if (pointer === undefined || target === undefined) throw fail()
    let outer = pointer
    while (!this.#byPointer.has(outer)) outer = outer.slice(0, outer.lastIndexOf('/'))
    return this.node(target, pointer, from, this.#byPointer.get(outer))
  }

  #addResource(uri: string, pointer: string, dialect: Dialect): Resource {
    const resource = { uri, pointer, dialect, anchors: new Map(), dynamicAnchors: new Map() }
    if (!this.#byUri.has(uri)) this.#byUri.set(uri, resource)
    this.#byPointer.set(pointer, resource)
    return resource
  }

  /** Looks under unknown keywords too, since a reference may point anywhere. */
  #index(value: unknown, path: string[], outer: Resource, isMap: boolean): void {
    if (typeof value !== 'object' || value === null) return
    const resource = isObject(value) && !isMap ? this.#identify(value, path, outer) : outer
    for (const name of Object.keys(value)) {
      const child = (value as SchemaObject)[name]
      if (typeof child !== 'object' || (!isMap && DATA_KEYWORDS.has(name))) continue
      path.push(name)
      this.#index(child, path, resource, !isMap && SUBSCHEMA_KEYWORDS.get(name) === 'map')
      path.pop()
    }
  }

  #identify(schema: SchemaObject, path: string[], outer: Resource): Resource {
    const { $anchor, $dynamicAnchor, $recursiveAnchor } = schema
    const id = outer.dialect === 'draft-04' ? schema.id : schema.$id
    if ((id ?? $anchor ?? $dynamicAnchor ?? $recursiveAnchor) === undefined) return outer
    const pointer = joinPointer(path)
    const { uri, fragment } = locate(typeof id === 'string' ? id : '', outer.uri)
    const dialect = (pointer && dialectOf(schema.$schema)) || outer.dialect
    const resource = uri === outer.uri ? outer : this.#addResource(uri, pointer, dialect)
    for (const anchor of [fragment, $anchor, $dynamicAnchor]) {
      if (typeof anchor === 'string' && anchor) resource.anchors.set(anchor, pointer)
    }
    if (typeof $dynamicAnchor === 'string') resource.dynamicAnchors.set($dynamicAnchor, pointer)
    if ($recursiveAnchor === true && pointer === resource.pointer) resource.dynamicAnchors.set(RECURSIVE, pointer)
    return resource
  }
}

function locate(reference: string, base: string): { uri: string; fragment: string } {
  const [address = '', ...rest] = reference.split('#')
  return {
    uri: address === '' ? base : (URL.parse(address, base)?.href ?? address),
    fragment: unescapeUri(rest.join('#')),
  }
}

/** A place in a schema, read in the keywords of 2020-12. */
export class SchemaNode {
  readonly document: SchemaDocument
  readonly source: JsonSchema
  readonly pointer: string
  readonly resource: Resource
  readonly scope: Scope
  readonly keywords: SchemaObject
  readonly #sources: Upgraded['sources']
  #targets: readonly (SchemaNode | string)[] | undefined
  #children: Record<string, Children> | undefined

  constructor(document: SchemaDocument, source: JsonSchema, pointer: string, resource: Resource, scope: Scope) {
    const upgraded = upgradeNode(typeof source === 'boolean' ? {} : source, resource.dialect)
    this.document = document
    this.source = source
    this.pointer = pointer
    this.resource = resource
    this.scope = scope
    this.keywords = upgraded.node
    this.#sources = upgraded.sources
  }

  /** Where the keyword was written. */
  pointerTo(keyword: string): string {
    return `${this.pointer}/${this.#sources[keyword] ?? keyword}`
  }

  invalid(keyword: string, expected: string): EventsealError {
    return this.document.invalid(this.pointerTo(keyword), `must be ${expected}`)
  }

  child(keyword: string): SchemaNode | undefined {
    const source = this.keywords[keyword]
    return source === undefined ? undefined : this.document.node(source, this.pointerTo(keyword), this)
  }

  /** The schemas in a keyword's list or map, each with its index or name. */
  children(keyword: string): Children {
    const held = this.keywords[keyword]
    if (held === undefined) return NO_CHILDREN
    this.#children ??= {}
    this.#children[keyword] ??= this.#readChildren(keyword, held)
    return this.#children[keyword]
  }

  #readChildren(keyword: string, held: unknown): Children {
    const isList = SUBSCHEMA_KEYWORDS.get(keyword) === 'list'
    if (!(isList ? Array.isArray(held) : isObject(held))) throw this.invalid(keyword, isList ? 'a list' : 'an object')
    const base = this.pointerTo(keyword)
    const children = new Map<string, SchemaNode>()
    for (const name of Object.keys(held as object)) {
      children.set(name, this.document.node((held as SchemaObject)[name], base + pointerStep(name), this))
    }
    return children
  }

  branches(keyword: string): SchemaNode[] {
    return [...this.children(keyword).values()]
  }

  /** What its references lead to: schemas, or the URIs of other documents. */
  targets(): readonly (SchemaNode | string)[] {
    const { $ref, $dynamicRef, $recursiveRef } = this.keywords
    if ($ref === undefined && $dynamicRef === undefined && $recursiveRef === undefined) return []
    this.#targets ??= REFERENCE_KEYWORDS.filter((keyword) => this.keywords[keyword] !== undefined).map((keyword) =>
      this.document.resolve(this, keyword),
    )
    return this.#targets
  }
}
