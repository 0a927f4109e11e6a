import { withDefinitions } from '../../contract/definitions.js'
import { isObject, type JsonSchema, type SchemaObject, splitPointer } from '../../contract/json.js'
import { SUBSCHEMA_KEYWORDS } from '../../contract/subschemas.js'
import { setField } from '../../contract/values.js'
import { type Dialect, dialectOf, REFERENCE_KEYWORDS } from '../dialect.js'
import { LIMITS } from '../limits.js'
import type { LoadedSchema, Place } from '../model.js'
import { freeName } from '../names.js'
import type { Reading } from '../reading.js'
import type { Node } from '../source/node.js'
import { namesFor } from './definition-names.js'
import { dialectAround, unwrap } from './formats.js'
import { Inheritance } from './inheritance.js'
import { soundKeywords } from './keywords.js'
import { findLoop } from './loops.js'
import { normalise, orNull } from './normalise.js'
import { placeAlong } from './places.js'

interface Definition {
  readonly node: Node
  readonly dialect: Dialect
  /** Only the fields that a parent hands down, without its choice among its children. */
  readonly base: boolean
}

/** Brings the schemas of one contract into canonical form. A schema that is referred to is read once, under one name. */
export class SchemaReader {
  readonly #reading: Reading
  readonly #inheritance: Inheritance
  readonly #names = new Map<string, string>()
  readonly #taken = new Set<string>()
  readonly #definitions = new Map<string, Definition>()
  readonly #bodies: Record<string, JsonSchema> = Object.create(null)
  readonly #unread: string[] = []
  readonly #dynamicAnchors = new Map<unknown, Set<unknown>>()
  readonly #dynamicReferences: Node[] = []

  constructor(reading: Reading) {
    this.#reading = reading
    this.#inheritance = new Inheritance(reading.resolver)
  }

  /** Settles the name of a schema before anything else can take it. */
  reserve(node: Node, name?: string): void {
    this.#nameOf(node.id, () => (name === undefined ? namesFor(node) : [name]))
  }

  /** The schema written at `node`, whose `$ref`s name entries of the shared definitions. */
  read(node: Node, dialect: Dialect): JsonSchema {
    return this.#drained(this.#convert(node, dialect))
  }

  /** A `$ref` to the schema written at `node`. */
  refer(node: Node, dialect: Dialect): JsonSchema {
    return this.#drained({ $ref: this.#define(node, dialect, false) })
  }

  /** `root` with its definitions. It was read from `written`, or merged from several, the strongest first. */
  loaded(root: JsonSchema, written: readonly [Node, ...Node[]]): LoadedSchema {
    const definitions = this.#bodies
    let schema: JsonSchema | undefined
    return {
      root,
      definitions,
      get schema() {
        schema ??= withDefinitions(root, definitions)
        return schema
      },
      placeOf: (pointer) => this.#placeOf(splitPointer(pointer), written),
    }
  }

  /** Reports the faults that show only once every schema is read. Gives false if a validator would never end. */
  finish(): boolean {
    const { problems } = this.#reading
    const looping = findLoop(this.#bodies)
    if (looping) {
      const [rule, fault] = looping.isEndless
        ? ['circular-ref', 'is defined as itself']
        : ['limit-exceeded', `is in a chain of $refs past the limit of ${LIMITS.referenceDepth}`]
      const message = `${looping.name} ${fault}, with no field or item in between, so no value can be checked against it.`
      problems.error(this.#definitions.get(looping.name)?.node as Node, rule, message)
    }
    for (const written of this.#dynamicReferences) {
      const anchor = written.key === '$recursiveRef' ? true : String(written.value).split('#')[1]
      if ((this.#dynamicAnchors.get(anchor)?.size ?? 0) < 2) continue
      problems.error(written, 'invalid-schema', `${written.key} has several possible targets here. Name one with $ref.`)
    }
    return looping === undefined
  }

  // A queue, not recursion, so that a long chain of references cannot overflow the stack.
  #drained(schema: JsonSchema): JsonSchema {
    for (let name = this.#unread.pop(); name !== undefined; name = this.#unread.pop()) {
      const { node, dialect, base } = this.#definitions.get(name) as Definition
      this.#bodies[name] = this.#convert(node, dialect, base)
    }
    return schema
  }

  #nameOf(id: string, candidates: () => readonly [string, ...string[]]): string {
    let name = this.#names.get(id)
    if (name === undefined) {
      name = freeName(candidates(), (candidate) => this.#taken.has(candidate))
      this.#names.set(id, name)
      this.#taken.add(name)
    }
    return name
  }

  #define(node: Node, inherited: Dialect, base: boolean): string {
    const own = this.#nameOf(node.id, () => namesFor(node))
    const name = base
      ? this.#nameOf(`${node.id} base`, () => [own.endsWith('Base') ? `${own}Fields` : `${own}Base`])
      : own
    if (!this.#definitions.has(name)) {
      this.#definitions.set(name, { node, dialect: dialectAround(node) ?? inherited, base })
      this.#unread.push(name)
    }
    return `#/$defs/${name}`
  }

  #convert(node: Node, inherited: Dialect, base = false): JsonSchema {
    const { problems } = this.#reading
    const written = node.value
    if (typeof written === 'boolean') return written
    if (!isObject(written)) {
      problems.error(node, 'invalid-schema', 'A schema must be a mapping, such as { type: string }, or true or false.')
      return true
    }
    if ('schemaFormat' in written) {
      const inner = unwrap(node, problems)
      return inner ? this.#convert(inner.node, inner.dialect) : true
    }

    const dialect = dialectOf(written.$schema) ?? inherited
    const { node: schema, sources } = normalise(soundKeywords(node, dialect, problems))
    const family = this.#inheritance.familyOf(node)
    if (base && family) delete schema[family.keyword]

    for (const keyword of Object.keys(schema)) {
      const holds = SUBSCHEMA_KEYWORDS.get(keyword)
      if (holds)
        schema[keyword] = this.#convertAll(
          schema[keyword],
          holds,
          node.at(sources[keyword] ?? keyword) as Node,
          dialect,
        )
    }
    if ('description' in schema && typeof schema.description !== 'string') {
      schema.description = this.#reading.prose(node.at('description'))
      if (schema.description === undefined) delete schema.description
    }
    if (family && !base) this.#pinMembers(schema, node, dialect)
    const referring = this.#withReferences(schema, node, dialect)
    return written.nullable === true ? orNull(referring) : referring
  }

  #convertAll(value: unknown, holds: 'single' | 'list' | 'map', written: Node, dialect: Dialect): unknown {
    if (holds === 'single') return this.#convert(written, dialect)
    if (holds === 'list') return written.children().map((item) => this.#convert(item, dialect))
    const converted: SchemaObject = {}
    for (const name of Object.keys(value as object)) {
      const child = written.at(name) ?? written.parent?.at('dependencies')?.at(name)
      setField(converted, name, this.#convert(child as Node, dialect))
    }
    return converted
  }

  #withReferences(schema: SchemaObject, node: Node, dialect: Dialect): SchemaObject {
    const { $dynamicAnchor, $recursiveAnchor, $ref, $dynamicRef, $recursiveRef } = node.value as SchemaObject
    const anchor = $dynamicAnchor ?? $recursiveAnchor
    if (anchor) this.#dynamicAnchors.set(anchor, (this.#dynamicAnchors.get(anchor) ?? new Set()).add(node.value))
    if ($ref === undefined && $dynamicRef === undefined && $recursiveRef === undefined) return schema

    let result = schema
    for (const keyword of REFERENCE_KEYWORDS) {
      const written = node.at(keyword)
      const target = written && this.#reading.resolver.target(written)
      if (!written || !target) continue
      if (keyword !== '$ref') this.#dynamicReferences.push(written)
      const end = this.#pastAliases(target)
      const heir = node.parent?.key === 'allOf' ? node.parent.parent?.value : undefined
      const link = { $ref: this.#define(end, dialect, this.#inheritance.familyOf(end)?.heirs.has(heir) ?? false) }
      result = '$ref' in result ? { ...link, allOf: [result] } : { ...link, ...result }
    }
    return result
  }

  /** A schema that is nothing but a `$ref` is its target, so both get one type. */
  #pastAliases(node: Node): Node {
    if (node.reference === undefined) return node
    const chain = this.#reading.resolver.chain(node)
    return chain.find((link) => link.reference === undefined || Object.keys(link.value as object).length > 1) ?? node
  }

  #pinMembers(schema: SchemaObject, parent: Node, dialect: Dialect): void {
    const { keyword, unlisted } = this.#inheritance.familyOf(parent) ?? { keyword: 'oneOf', unlisted: [] }
    const pin = (member: Node): SchemaObject => this.#inheritance.pin(parent, member)
    if (unlisted.length > 0) {
      const members = unlisted.map((member) => ({ $ref: this.#define(member, dialect, false), ...pin(member) }))
      const itself = pin(parent)
      schema.anyOf = 'required' in itself ? [itself, ...members] : members
      return
    }
    const branches = schema[keyword]
    if (!Array.isArray(branches)) return
    schema[keyword] = branches.map((branch, index) => {
      const written = parent.at(keyword)?.at(String(index))
      const member = written?.reference === undefined ? undefined : this.#reading.resolver.follow(written, 'quiet')
      const tie = member ? pin(member) : {}
      if (!('required' in tie)) return branch
      return 'properties' in branch || 'required' in branch ? { ...tie, allOf: [branch] } : { ...branch, ...tie }
    })
  }

  #placeOf(path: readonly string[], written: readonly [Node, ...Node[]]): Place {
    const definition = path[0] === '$defs' ? this.#definitions.get(path[1] ?? '') : undefined
    const { resolver } = this.#reading
    return definition ? placeAlong(path.slice(2), [definition.node], resolver) : placeAlong(path, written, resolver)
  }
}
