import { addTo } from '../../../contract/groups.js'
import { GaveUp } from '../logic/budget.js'
import { holds, remoteReason } from '../logic/holds.js'
import type { Term, Terms } from '../logic/terms.js'
import type { SchemaNode } from './document.js'
import type { Reading, Rule } from './rules.js'

/** A schema that applies to the same value as another, and evaluates its fields and items when `guard` holds. */
interface Contributor {
  readonly node: SchemaNode
  readonly guard: Term
}

function contributorsOf(root: SchemaNode, { terms, term, exact }: Reading): Contributor[] {
  const found: Contributor[] = []
  const open = new Set<SchemaNode>()
  const visit = (node: SchemaNode | undefined, ...guards: Term[]): void => {
    if (!node || open.has(node)) return
    terms.budget.spend(10)
    const guard = terms.and(guards)
    found.push({ node, guard })
    open.add(node)
    for (const target of node.targets()) {
      if (typeof target === 'string') throw new GaveUp(remoteReason(target))
      visit(target, guard)
    }
    for (const branch of node.branches('allOf')) visit(branch, guard)
    for (const branch of [...node.branches('anyOf'), ...node.branches('oneOf')]) visit(branch, guard, term(branch))
    for (const [name, child] of node.children('dependentSchemas'))
      visit(child, guard, terms.type('object'), terms.has(name))
    const condition = node.child('if')
    if (condition) {
      visit(condition, guard, exact(condition))
      visit(node.child('then'), guard, exact(condition))
      visit(node.child('else'), guard, terms.not(exact(condition)))
    }
    open.delete(node)
  }
  visit(root)
  return found
}

/** For each thing that may be evaluated, the conditions under which it is. */
type Guards<Key> = Map<Key, Term[]>

/** Splits on which of the guarded sets are evaluated. `rule` gets their union, and is laxer for a larger one. */
function cases(terms: Terms, sets: readonly [Term, Term[]][], evaluated: Term, rule: (evaluated: Term) => Term): Term {
  const [first, ...rest] = sets
  if (!first || evaluated === terms.all) return rule(evaluated)
  const guard = terms.or(first[1])
  const taken = terms.and([guard, cases(terms, rest, terms.or([evaluated, first[0]]), rule)])
  return guard === terms.all ? taken : terms.or([taken, cases(terms, rest, evaluated, rule)])
}

export function unevaluatedProperties(child: SchemaNode, root: SchemaNode, reading: Reading): Omit<Rule, 'keyword'> {
  const { terms } = reading
  const value = reading.term(child)
  const [named, sets]: [Guards<string>, Guards<Term>] = [new Map(), new Map()]
  for (const { node, guard } of contributorsOf(root, reading)) {
    for (const [name] of node.children('properties')) addTo(named, name, guard)
    for (const [source] of node.children('patternProperties')) {
      addTo(sets, reading.pattern(node, 'patternProperties', source), guard)
    }
    if (node.child('additionalProperties') || (node !== root && node.child('unevaluatedProperties'))) {
      addTo(sets, terms.all, guard)
    }
  }
  const always = (guards: Term[]): boolean => guards.includes(terms.all)
  const sometimes = [...named].filter(([, guards]) => !always(guards))
  const singly = sometimes.map(([name, guards]) => {
    const covering = [...sets].filter(([names]) => holds(names, name, terms.budget)).flatMap(([, others]) => others)
    return terms.or([terms.field(name, value), ...guards, ...covering])
  })
  const others = cases(terms, [...sets], terms.values([...named.keys()]), (names) =>
    terms.fields(terms.not(names), value),
  )
  const surely = [...sets].filter(([, guards]) => always(guards)).map(([names]) => names)
  surely.push(terms.values([...named].filter(([, guards]) => always(guards)).map(([name]) => name)))
  return { names: terms.not(terms.or(surely)), applies: [child], term: terms.and([others, ...singly]) }
}

export function unevaluatedItems(child: SchemaNode, root: SchemaNode, reading: Reading): Omit<Rule, 'keyword'> {
  const { terms } = reading
  const value = reading.term(child)
  const [prefixes, sets]: [Guards<number>, Guards<Term>] = [new Map(), new Map()]
  for (const { node, guard } of contributorsOf(root, reading)) {
    addTo(prefixes, node.branches('prefixItems').length, guard)
    if (node.child('items') || (node !== root && node.child('unevaluatedItems'))) addTo(sets, terms.all, guard)
    const contains = node.child('contains')
    if (contains) addTo(sets, reading.evaluatedBy(contains), guard)
  }
  const term = cases(terms, [...sets], terms.none, (evaluated) => {
    const item = terms.or([evaluated, value])
    return terms.or([...prefixes].map(([from, guards]) => terms.and([terms.or(guards), terms.items(from, item)])))
  })
  const from = Math.max(...[...prefixes].map(([length, guards]) => (guards.includes(terms.all) ? length : 0)))
  return { from, applies: [child], term }
}
