import { messageOf } from '../../../contract/errors.js'
import { type Term, type TermOf, Terms } from '../logic/terms.js'
import { formatTerm } from '../text/formats.js'
import { patternLanguage } from '../text/language.js'
import type { SchemaNode } from './document.js'
import { type Reading, type Rule, rulesOf } from './rules.js'

export interface Semantics {
  readonly assertFormats: boolean
  /** Plain ajv takes `contains` to evaluate every item. In 2020-12 it evaluates those that it matches, in 2019-09 none. */
  readonly contains: 'standard' | 'ajv'
  /** Where plain ajv confirms no witness, one that the run-time validator confirms will do. */
  readonly isRunTime?: boolean
}

const STEPS_PER_NODE = 400
const MAX_ROUNDS = 12
/** A longer way through schemas and their references is cut as a cycle is, which spares the call stack. */
const MAX_OPEN = 120

/** Turns schemas into terms. Equal subschemas get the same term, recursive ones too. */
export class Translator implements Reading {
  readonly terms = new Terms()
  /** The nodes at which cycles of references are cut, each with its placeholder. */
  readonly cuts = new Map<SchemaNode, TermOf<'ref'>>()
  /** If there are cuts: the nodes, each after all that it leads to, short of a cut. */
  readonly order: readonly SchemaNode[] = []
  /** The result depends on `Semantics.contains`. */
  isAmbiguous = false
  readonly #semantics: Semantics
  readonly #done = new Map<SchemaNode, Term>()
  readonly #rules = new Map<SchemaNode, Rule[]>()
  readonly #open = new Set<SchemaNode>()
  readonly #languages = new Map<string, Term>()

  /** @throws {EventsealError} SCHEMA_INVALID */
  constructor(roots: readonly SchemaNode[], semantics: Semantics) {
    this.#semantics = semantics
    for (const root of roots) this.term(root)
    if (this.cuts.size === 0) return
    for (const node of this.cuts.keys()) if (!this.#done.has(node)) this.#body(node)
    this.order = [...this.#done.keys()]
    if (!this.#mergeCycles()) this.#retie([...this.cuts.keys()].map((_, index) => index))
    const checked = new Map<Term, boolean>()
    for (const [node, ref] of this.cuts) {
      if (loops(ref, checked))
        throw node.document.invalid(node.pointer, 'applies itself to the same value, without end')
    }
  }

  readonly term = (node: SchemaNode): Term => {
    const known = this.cuts.get(node) ?? this.#done.get(node)
    if (known) return known
    if (this.#open.has(node) || this.#open.size > MAX_OPEN) {
      this.cuts.set(node, this.terms.ref())
      return this.term(node)
    }
    this.terms.budget.grant(STEPS_PER_NODE)
    this.#open.add(node)
    const term = this.#body(node)
    this.#open.delete(node)
    this.#done.set(node, term)
    return term
  }

  readonly exact = this.term

  readonly pattern = (node: SchemaNode, keyword: string, source: string): Term => {
    try {
      return this.#language(`pattern ${source}`, () => this.terms.matches(patternLanguage(source, this.terms.budget)))
    } catch (error) {
      throw error instanceof SyntaxError ? node.invalid(keyword, `a regular expression (${messageOf(error)})`) : error
    }
  }

  readonly format = (name: string): Term =>
    this.#semantics.assertFormats
      ? this.#language(`format ${name}`, () => formatTerm(this.terms, name))
      : this.terms.all

  readonly evaluatedBy = (contains: SchemaNode): Term => {
    this.isAmbiguous = true
    if (this.#semantics.contains === 'ajv')
      return this.term(contains) === this.terms.all ? this.terms.none : this.terms.all
    return contains.resource.dialect === '2020-12' ? this.term(contains) : this.terms.none
  }

  rules(node: SchemaNode): Rule[] {
    const rules = this.#rules.get(node) ?? rulesOf(node, this)
    this.#rules.set(node, rules)
    return rules
  }

  #body(node: SchemaNode): Term {
    return this.terms.and(rulesOf(node, this).map((rule) => rule.term))
  }

  #language(key: string, make: () => Term): Term {
    const term = this.#languages.get(key) ?? make()
    this.#languages.set(key, term)
    return term
  }

  /** Takes all cycles to be the same, and splits those whose bodies then differ, until none does. */
  #mergeCycles(): boolean {
    let groups = [...this.cuts.keys()].map(() => 0)
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const keys = this.#retie(groups).map((body, index) => `${groups[index]} ${body.id}`)
      const leaders = new Map(keys.map((key, index) => [key, index]))
      if (leaders.size === new Set(groups).size) return true
      groups = keys.map((key) => leaders.get(key) as number)
    }
    return false
  }

  /** Gives the cuts of each group one placeholder, and returns the body of each cut. */
  #retie(groups: readonly number[]): Term[] {
    const nodes = [...this.cuts.keys()]
    const refs = groups.map(() => this.terms.ref())
    for (const [index, node] of nodes.entries()) this.cuts.set(node, refs[groups[index] as number] as TermOf<'ref'>)
    // Even a term with no placeholder left in it may have lost one by cancelling against another.
    this.#done.clear()
    for (const node of this.order) this.term(node)
    return nodes.map((node) => {
      const ref = this.cuts.get(node) as TermOf<'ref'>
      ref.target = this.#body(node)
      return ref.target
    })
  }
}

/** Whether the term reaches a cycle without going into a field or an item. */
function loops(term: Term, checked: Map<Term, boolean>): boolean {
  if (!term.recursive) return false
  const known = checked.get(term)
  if (known !== undefined) return known
  checked.set(term, true)
  let inner: readonly Term[] = 'parts' in term ? term.parts : []
  if (term.kind === 'not') inner = [term.inner]
  if (term.kind === 'ref') inner = [term.target]
  const result = inner.some((part) => loops(part, checked))
  checked.set(term, result)
  return result
}
