import { partsOf, type Term, type TermOf } from './logic/terms.js'
import type { SchemaNode } from './translate/document.js'
import { type Reading, type Rule, rulesOf } from './translate/rules.js'
import type { Translator } from './translate/translator.js'

/** One use of a node. A shared definition has one for each way to it; a cycle has one for all of its rounds. */
export class Site {
  readonly children = new Map<SchemaNode, Site>()
  /** By the index of the rule: true to leave it out, or the names of the fields that it no longer applies to. */
  readonly waived = new Map<number, Term[] | true>()
}

export interface Waiver {
  /** The nodes from the root, or from the last cut in a cycle, to the one with the rule. */
  readonly route: readonly SchemaNode[]
  readonly rule: number
  readonly names: Term | undefined
  /** It holds wherever the last node of the route is used. */
  readonly everywhere?: boolean
}

/** A schema with some of its rules left out, so that a value that it still refuses shows a new break. */
export class Relaxation {
  readonly #translator: Translator
  readonly #starts = new Map<SchemaNode, Site>()
  readonly #everywhere = new Map<SchemaNode, Site>()
  readonly #refs = new Map<SchemaNode, TermOf<'ref'>>()
  readonly #terms = new Map<Site | SchemaNode, Term>()
  readonly #rules = new Map<Site | SchemaNode, Rule[]>()

  constructor(translator: Translator, waivers: readonly Waiver[]) {
    this.#translator = translator
    for (const { route, rule, names, everywhere } of waivers) {
      let site: Site | undefined
      for (const node of everywhere ? route.slice(-1) : route) {
        const sites = site?.children ?? (everywhere ? this.#everywhere : this.#starts)
        site = sites.get(node) ?? new Site()
        sites.set(node, site)
      }
      const before = site?.waived.get(rule) ?? []
      site?.waived.set(rule, names && before !== true ? [...before, names] : true)
    }
    const document = waivers[0]?.route[0]?.document
    // In an order that keeps the call stack shallow.
    const cuts = [...translator.cuts.keys()].filter((node) => node.document === document)
    for (const node of cuts) this.#refs.set(node, translator.terms.ref())
    for (const node of translator.order) if (node.document === document) this.term(node, undefined)
    for (const [node, ref] of this.#refs) ref.target = this.#body(node, this.#starts.get(node))
  }

  /** The site of `node` under `parent`, if any rule is waived at or below it. */
  siteOf(node: SchemaNode, parent: Site | undefined): Site | undefined {
    return this.#translator.cuts.has(node) ? this.#starts.get(node) : parent?.children.get(node)
  }

  rootSite(root: SchemaNode): Site | undefined {
    return this.#starts.get(root)
  }

  term(node: SchemaNode, site: Site | undefined): Term {
    const { exact } = this.#translator
    const isUntouched = this.#starts.size === 0 || (!site && !exact(node).recursive)
    if (isUntouched && this.#everywhere.size === 0) return exact(node)
    const term = this.#refs.get(node) ?? this.#terms.get(site ?? node) ?? this.#body(node, site)
    this.#terms.set(site ?? node, term)
    return term
  }

  #body(node: SchemaNode, site: Site | undefined): Term {
    return this.#translator.terms.and(this.rules(node, site).map((rule) => rule.term))
  }

  rules(node: SchemaNode, site: Site | undefined): Rule[] {
    const known = this.#rules.get(site ?? node)
    if (known) return known
    const reading: Reading = { ...this.#translator, term: (child) => this.term(child, this.siteOf(child, site)) }
    const rules = rulesOf(node, reading).map((rule, index) => {
      const waived = this.waived(node, site, index)
      return waived ? { ...rule, term: this.#waive(rule, waived) } : rule
    })
    this.#rules.set(site ?? node, rules)
    return rules
  }

  waived(node: SchemaNode, site: Site | undefined, rule: number): Term[] | true | undefined {
    const [here, everywhere] = [site?.waived.get(rule), this.#everywhere.get(node)?.waived.get(rule)]
    if (!here || !everywhere) return here ?? everywhere
    return here === true || everywhere === true || [...here, ...everywhere]
  }

  /** What picks a branch of a union for a value: its type, its constant, and its fields that are constants. */
  selector(branch: SchemaNode): Term {
    const { terms, exact } = this.#translator
    const resolved = (term: Term): readonly Term[] =>
      partsOf(term).flatMap((part) => (part.kind === 'ref' ? resolved(part.target) : part))
    const isConstant = (term: Term): boolean => term.kind === 'values' && term.values.size === 1
    const selects = (term: Term): boolean =>
      term.kind === 'types' || isConstant(term) || (term.kind === 'field' && partsOf(term.value).some(isConstant))
    return terms.and(resolved(exact(branch)).filter(selects))
  }

  #waive(rule: Rule, waived: Term[] | true): Term {
    const { terms } = this.#translator
    if (isUnion(rule)) {
      // Only values that belong to no branch are let through: the branches may have breaks of their own.
      return terms.or([rule.term, terms.not(terms.or(rule.applies.map((branch) => this.selector(branch))))])
    }
    if (waived === true || !rule.names) return terms.all
    return terms.or([rule.term, this.#excusing(rule.term, terms.or(waived))])
  }

  #excusing(term: Term, names: Term): Term {
    const { terms } = this.#translator
    if (term.kind === 'fields') return terms.fields(terms.without(term.names, names), term.value)
    if (term.kind !== 'and') return terms.or([term, terms.not(terms.fields(names, terms.none))])
    return terms.and(term.parts.map((part) => this.#excusing(part, names)))
  }
}

export function isUnion(rule: Rule): rule is Rule & { applies: readonly SchemaNode[] } {
  return (rule.keyword === 'anyOf' || rule.keyword === 'oneOf') && rule.applies !== undefined
}
