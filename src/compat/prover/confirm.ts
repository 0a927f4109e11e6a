import { compileSchema } from '../../contract/ajv.js'
import { isObject, type Json, type JsonSchema, type SchemaObject, valueAt } from '../../contract/json.js'
import { SUBSCHEMA_KEYWORDS } from '../../contract/subschemas.js'
import { interruptible } from '../../schema/interruptible.js'
import { GaveUp } from './logic/budget.js'
import { remoteReason } from './logic/holds.js'
import type { SchemaNode } from './translate/document.js'
import { isAssertion } from './translate/rules.js'

const MAX_VALUES = 2 ** 21
const PRUNED_COMPILES = 8
const HARMLESS_STEPS = 1e7
const HARMLESS_REFERENCES = 24

/** What a value is made of. */
interface Survey {
  readonly names: Set<string>
  count: number
  longestText: number
}

/** The prover's opinion of whether a node accepts a value. */
type Opinion = (node: SchemaNode, value: Json) => boolean

/**
 * Asks ajv, which shares no reasoning with the prover, whether `a` accepts a value and `b` refuses it. Compiling is
 * most of ajv's cost, so it gets only the parts that can matter, in ways that cannot turn its no into a yes.
 */
export class Referee {
  readonly #a: SchemaNode
  readonly #b: SchemaNode
  readonly #assertFormats: boolean
  readonly #opinion: Opinion
  #wholeA: Check | undefined
  #compiles = 0

  constructor(a: SchemaNode, b: SchemaNode, assertFormats: boolean, opinion: Opinion) {
    this.#a = a
    this.#b = b
    this.#assertFormats = assertFormats
    this.#opinion = opinion
  }

  /** @throws {GaveUp} if ajv cannot tell in good time. */
  confirms(value: Json): boolean {
    const survey = surveyOf(value)
    const refused = { node: this.#b, value, opinion: this.#opinion }
    const check = (goal: Goal): boolean => new Check(goal, survey.names, this.#assertFormats).passes(value, survey)
    if (++this.#compiles <= PRUNED_COMPILES) return check({ accepted: this.#a, refused })
    this.#wholeA ??= new Check({ accepted: this.#a }, undefined, this.#assertFormats)
    return this.#wholeA.passes(value, survey) && check({ refused })
  }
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

/** The value that a schema is expected to refuse. Its fields that seem fine go unchecked, which only makes it laxer. */
interface Suspect {
  readonly value: Json
  readonly opinion: Opinion
}

interface Goal {
  readonly accepted?: SchemaNode
  readonly refused?: Suspect & { readonly node: SchemaNode }
}

/** A goal restated as self-contained 2020-12, and compiled. `properties` keeps only `names`, if they are given. */
class Check {
  readonly #names: ReadonlySet<string> | undefined
  readonly #defs: SchemaObject = {}
  readonly #ids = new Map<SchemaNode, number>()
  readonly #patterns: string[] = []
  readonly #refuses: (value: Json) => boolean
  #references = 0
  #isRecursive = false

  constructor({ accepted, refused }: Goal, names: ReadonlySet<string> | undefined, assertFormats: boolean) {
    this.#names = names
    const goal: SchemaObject = {}
    if (accepted) goal.allOf = [this.#restate(accepted)]
    if (refused) goal.not = this.#restate(refused.node, refused)
    // Under `not`, ajv writes no code to describe errors.
    this.#refuses = compileSchema({ not: goal, $defs: this.#defs }, { assertFormats, forWitness: true })
  }

  passes(value: Json, { longestText }: Survey): boolean {
    // A watchdog costs more than all the rest, so it is kept for the schemas that could run long.
    const isQuick =
      this.#references <= HARMLESS_REFERENCES &&
      !this.#isRecursive &&
      this.#patterns.every((pattern) => mostSteps(pattern, longestText) <= HARMLESS_STEPS)
    const refused = isQuick ? this.#refuses(value) : interruptible(() => this.#refuses(value))
    if (refused === undefined) throw new GaveUp('ajv takes too long to confirm the example; a pattern may backtrack')
    return !refused
  }

  #restate(node: SchemaNode, suspect?: Suspect): JsonSchema {
    if (typeof node.source === 'boolean') return node.source
    const schema: SchemaObject = {}
    for (const [keyword, value] of Object.entries(node.keywords)) {
      if (value === undefined || !isAssertion(keyword)) continue
      const holds = SUBSCHEMA_KEYWORDS.get(keyword)
      if (keyword === 'properties') schema[keyword] = this.#properties(node, suspect)
      else if (holds === undefined) schema[keyword] = value
      else if (holds === 'single') schema[keyword] = this.#restate(node.child(keyword) as SchemaNode)
      else if (holds === 'list') schema[keyword] = node.branches(keyword).map((branch) => this.#restate(branch))
      else schema[keyword] = Object.fromEntries(node.children(keyword).map(([name, to]) => [name, this.#restate(to)]))
    }
    if (typeof schema.pattern === 'string') this.#patterns.push(schema.pattern)
    this.#patterns.push(...Object.keys(schema.patternProperties ?? {}))
    const [first, ...others] = node.targets().map((target) => this.#refer(target))
    if (others.length > 0) schema.allOf = [...others, ...((schema.allOf as unknown[]) ?? [])]
    return Object.assign(schema, first)
  }

  #properties(node: SchemaNode, suspect: Suspect | undefined): SchemaObject {
    const kept = node.children('properties').filter(([name]) => this.#names?.has(name) ?? true)
    const restated = kept.map(([name, child]) => {
      if (!suspect) return [name, this.#restate(child)]
      const value = valueAt(suspect.value, [name]) as Json | undefined
      return [name, value === undefined || suspect.opinion(child, value) || this.#restate(child, { ...suspect, value })]
    })
    return Object.fromEntries(restated)
  }

  #refer(target: SchemaNode | string): SchemaObject {
    if (typeof target === 'string') throw new GaveUp(remoteReason(target))
    this.#references++
    if (!this.#ids.has(target)) {
      const id = this.#ids.size
      this.#ids.set(target, id)
      this.#defs[id] = this.#restate(target)
    }
    this.#isRecursive ||= !Object.hasOwn(this.#defs, this.#ids.get(target) as number)
    return { $ref: `#/$defs/${this.#ids.get(target)}` }
  }
}

/** A crude upper bound on a backtracking match: unless a group repeats, each operator multiplies the ways to go on. */
function mostSteps(pattern: string, length: number): number {
  if (/\)[*+{]/.test(pattern)) return Number.POSITIVE_INFINITY
  const count = (operator: RegExp): number => pattern.match(operator)?.length ?? 0
  return (length + 1) ** (count(/[*+,]/g) + 2) * 2 ** count(/[?|]/g)
}
