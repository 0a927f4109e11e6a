import { type CompileOptions, compileSchema } from '../../../contract/ajv.js'
import type { Json, JsonSchema, SchemaObject } from '../../../contract/json.js'
import { SUBSCHEMA_KEYWORDS } from '../../../contract/subschemas.js'
import { GaveUp } from '../logic/budget.js'
import { remoteReason } from '../logic/holds.js'
import type { SchemaNode } from '../translate/document.js'
import { assertionsOf } from '../translate/rules.js'
import { isQuickPattern } from './keywords.js'

/** Validators by the text of their schema. Two versions of a schema are mostly the same. */
export type Compiled = Map<string, (value: Json) => boolean>

/** A node, or some of its keywords, restated as self-contained 2020-12. `properties` keeps only `names`. */
export class Excerpt {
  #names: ReadonlySet<string> | undefined
  readonly #schema: SchemaObject
  readonly #ids = new Map<SchemaNode, number>()
  readonly #patterns: string[] = []
  /** Without a definition that is used twice, there is neither a cycle nor a doubling of the work. */
  #isTree = true

  constructor(node: SchemaNode, keywords: readonly string[] | undefined, names: ReadonlySet<string>) {
    this.#names = names
    const $defs: SchemaObject = {}
    // Under `not`, ajv writes no code to describe errors.
    this.#schema = { not: keywords ? this.#pick(node, keywords) : this.#restate(node), $defs }
    for (const [target, id] of this.#ids) $defs[id] = this.#restate(target)
  }

  compile(options: CompileOptions, compiled: Compiled): (value: Json) => boolean {
    const text = JSON.stringify(this.#schema)
    const refuses = compiled.get(text) ?? compileSchema(this.#schema, options)
    compiled.set(text, refuses)
    return (value) => !refuses(value)
  }

  /** Whether it is sure to end soon, on a value with no longer text than this. */
  isQuick(longestText: number): boolean {
    return this.#isTree && this.#patterns.every((pattern) => isQuickPattern(pattern, longestText))
  }

  #restate(node: SchemaNode): JsonSchema {
    if (typeof node.source === 'boolean') return node.source
    const schema = this.#pick(node, assertionsOf(node))
    const [first, ...others] = localTargets(node).map((target) => this.#refer(target))
    if (others.length > 0) schema.allOf = [...others, ...((schema.allOf as unknown[]) ?? [])]
    return Object.assign(schema, first)
  }

  #pick(node: SchemaNode, keywords: readonly string[]): SchemaObject {
    // What plain ajv takes for evaluated depends even on the fields that are absent.
    if (keywords.includes('unevaluatedProperties')) this.#names = undefined
    const isKept = (name: string): boolean => this.#names?.has(name) ?? true
    const schema: SchemaObject = {}
    for (const keyword of keywords) {
      const holds = SUBSCHEMA_KEYWORDS.get(keyword)
      if (holds === undefined) schema[keyword] = node.keywords[keyword]
      else if (holds === 'single') schema[keyword] = this.#restate(node.child(keyword) as SchemaNode)
      else if (holds === 'list') schema[keyword] = node.branches(keyword).map((branch) => this.#restate(branch))
      else {
        const kept = [...node.children(keyword)].filter(([name]) => keyword !== 'properties' || isKept(name))
        schema[keyword] = Object.fromEntries(kept.map(([name, child]) => [name, this.#restate(child)]))
      }
    }
    if (typeof schema.pattern === 'string') this.#patterns.push(schema.pattern)
    this.#patterns.push(...Object.keys(schema.patternProperties ?? {}))
    return schema
  }

  #refer(target: SchemaNode): SchemaObject {
    if (this.#ids.has(target)) this.#isTree = false
    else this.#ids.set(target, this.#ids.size)
    return { $ref: `#/$defs/${this.#ids.get(target)}` }
  }
}

/** @throws {GaveUp} if a reference leads to another document. */
export function localTargets(node: SchemaNode): SchemaNode[] {
  return node.targets().map((target) => {
    if (typeof target === 'string') throw new GaveUp(remoteReason(target))
    return target
  })
}
