import { isObject, type Json } from '../../../contract/json.js'
import { interruptible } from '../../../schema/interruptible.js'
import { GaveUp } from '../logic/budget.js'
import type { SchemaNode } from '../translate/document.js'
import { assertionsOf } from '../translate/rules.js'
import { type Compiled, Excerpt, localTargets } from './excerpt.js'
import { judgeKeyword, judgesAlone } from './keywords.js'

const MAX_VALUES = 2 ** 21
/** These only hand a value, or its fields or items, on to other schemas, which must all accept what they get. */
const HANDING_ON = new Set(['allOf', 'properties', 'additionalProperties', 'items'])
/** These share their meaning with the keywords beside them. */
const INSEPARABLE = new Set(['patternProperties', 'prefixItems', 'unevaluatedProperties', 'unevaluatedItems'])

/** What a value is made of. */
interface Survey {
  readonly names: Set<string>
  count: number
  longestText: number
}

/** One value on its way through one schema. */
interface Hearing extends Survey {
  /** For each node with keywords that must be compiled: those (by default all), and the parts of the value that they apply to. */
  readonly pending: Map<SchemaNode, { readonly keywords: readonly string[] | undefined; readonly values: Json[] }>
}

/**
 * Asks ajv, which shares no reasoning with the prover, whether `a` accepts a value and `b` refuses it. Compiling whole
 * schemas would cost more than the proof, so ajv judges keyword by keyword, and compiles only what cannot be taken
 * apart, such as a union or a condition.
 */
export class Referee {
  readonly #a: SchemaNode
  readonly #b: SchemaNode
  readonly #options: { assertFormats: boolean; plain: boolean }
  readonly #compiled: Compiled = new Map()

  constructor(a: SchemaNode, b: SchemaNode, options: { assertFormats: boolean; plain: boolean }) {
    this.#a = a
    this.#b = b
    this.#options = options
  }

  /** @throws {GaveUp} if ajv cannot tell in good time. */
  confirms(value: Json): boolean {
    const survey = surveyOf(value)
    const accepts = (root: SchemaNode): boolean => {
      const hearing: Hearing = { ...survey, pending: new Map() }
      return this.#passesKeywords(new Set([root]), value, hearing) && this.#passesExcerpts(hearing)
    }
    return accepts(this.#a) && !accepts(this.#b)
  }

  /** `nodes` all apply to the value. Those that they hand it on to join them, each once. */
  #passesKeywords(nodes: Set<SchemaNode>, value: Json, hearing: Hearing): boolean {
    const holders: SchemaNode[] = []
    for (const node of nodes) {
      if (node.source === false) return false
      const assertions = assertionsOf(node)
      if (assertions.some((keyword) => INSEPARABLE.has(keyword))) {
        defer(node, undefined, value, hearing)
        continue
      }
      const others: string[] = []
      for (const keyword of assertions) {
        if (HANDING_ON.has(keyword)) continue
        const setting = node.keywords[keyword]
        if (!judgesAlone(keyword, setting, hearing.longestText)) others.push(keyword)
        else if (!judgeKeyword(keyword, setting, value, this.#options.assertFormats)) return false
      }
      if (others.length > 0) defer(node, others, value, hearing)
      for (const next of [...localTargets(node), ...node.branches('allOf')]) nodes.add(next)
      holders.push(node)
    }

    const passes = (inner: Json, schemaIn: (holder: SchemaNode) => SchemaNode | undefined): boolean => {
      const applying = new Set(holders.flatMap((holder) => schemaIn(holder) ?? []))
      return applying.size === 0 || this.#passesKeywords(applying, inner, hearing)
    }
    if (Array.isArray(value)) {
      // Long witnesses are one item many times.
      return value.every((item, at) => (at > 0 && item === value[at - 1]) || passes(item, (one) => one.child('items')))
    }
    return Object.entries(isObject(value) ? value : {}).every(([name, field]) =>
      passes(field, (holder) => holder.children('properties').get(name) ?? holder.child('additionalProperties')),
    )
  }

  #passesExcerpts({ pending, names, longestText }: Hearing): boolean {
    // A watchdog costs more than all the rest, so it is kept for the checks that could run long.
    const slow: (() => boolean)[] = []
    for (const [node, { keywords, values }] of pending) {
      const excerpt = new Excerpt(node, keywords, names)
      const accepts = excerpt.compile(this.#options, this.#compiled)
      if (!excerpt.isQuick(longestText)) slow.push(() => values.every(accepts))
      else if (!values.every(accepts)) return false
    }
    const passes = slow.length === 0 || interruptible(() => slow.every((check) => check()))
    if (passes === undefined) throw new GaveUp('ajv takes too long to confirm the example; a pattern may backtrack')
    return passes
  }
}

function defer(node: SchemaNode, keywords: readonly string[] | undefined, value: Json, { pending }: Hearing): void {
  const entry = pending.get(node) ?? { keywords, values: [] }
  entry.values.push(value)
  pending.set(node, entry)
}

function surveyOf(root: Json): Survey {
  const survey: Survey = { names: new Set(), count: 0, longestText: 0 }
  const visit = (value: Json): void => {
    if (++survey.count > MAX_VALUES) throw new GaveUp('the smallest example found is too large to confirm')
    if (typeof value === 'string') survey.longestText = Math.max(survey.longestText, value.length)
    if (typeof value !== 'object' || value === null) return
    for (const name of isObject(value) ? Object.keys(value) : []) {
      survey.names.add(name)
      visit(name)
    }
    for (const inner of Object.values(value)) visit(inner)
  }
  visit(root)
  return survey
}
