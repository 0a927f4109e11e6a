import { isObject, type Json, valueAt } from '../../contract/json.js'
import type { Question } from './question.js'
import { isUnion, type Relaxation, type Site } from './relaxation.js'
import type { SchemaNode } from './translate/document.js'
import type { Rule } from './translate/rules.js'

/** The innermost rule that a value breaks. */
export interface Blame {
  readonly route: readonly SchemaNode[]
  readonly node: SchemaNode
  readonly rule: Rule
  readonly index: number
  /** The way into the value. It ends with `field`, when the rule is about one of the value's fields. */
  readonly path: readonly string[]
  readonly field: string | undefined
}

export function blame({ solver, translator }: Question, relaxation: Relaxation, root: SchemaNode, whole: Json): Blame {
  const brokenRules = (node: SchemaNode, site: Site | undefined, value: Json): Rule[] =>
    relaxation.rules(node, site).filter((rule) => !solver.holds(rule.term, value))

  const descend = (route: readonly SchemaNode[], site: Site | undefined, path: readonly string[]): Blame => {
    const node = route.at(-1) as SchemaNode
    const value = valueAt(whole, path) as Json
    const rules = relaxation.rules(node, site)
    const index = rules.findIndex((rule) => !solver.holds(rule.term, value))
    const rule = rules[index] as Rule
    const here = (step?: string): Blame => {
      const field = Array.isArray(value) ? undefined : step
      return { route, node, rule, index, path: step === undefined ? path : [...path, step], field }
    }
    const into = (child: SchemaNode, step?: string): Blame => {
      const onward = translator.cuts.has(child) ? [child] : [...route, child]
      return descend(onward, relaxation.siteOf(child, site), step === undefined ? path : [...path, step])
    }

    if (isUnion(rule)) {
      const distance = (branch: SchemaNode): number =>
        brokenRules(branch, relaxation.siteOf(branch, site), value).length
      const near = rule.applies.filter((branch) => solver.holds(relaxation.selector(branch), value))
      const [nearest] = near.sort((x, y) => distance(x) - distance(y))
      return nearest ? into(nearest) : here()
    }
    const [child] = rule.applies ?? []
    const fails = (step: string): boolean =>
      !child || !solver.holds(relaxation.term(child, relaxation.siteOf(child, site)), valueAt(value, [step]) as Json)
    const suspects = stepsOf(rule, value, (name) => !rule.names || solver.holds(rule.names, name)).filter(fails)
    const mends = (name: string): boolean => {
      const { [name]: _, ...rest } = value as Record<string, Json>
      return solver.holds(rule.term, rest)
    }
    const waived = relaxation.waived(node, site, index)
    const isNew = (name: string): boolean =>
      !Array.isArray(waived) || !waived.some((names) => solver.holds(names, name))
    const fresh = suspects.filter(isNew)
    const step = rule.name ?? (rule.names ? (fresh.find(mends) ?? fresh[0]) : suspects.at(-1))
    const isClosed = child?.source === false && (rule.names ?? rule.from) !== undefined
    return child && !isClosed ? into(child, step) : here(step)
  }
  return descend([root], relaxation.rootSite(root), [])
}

/** The fields or items of the value that a rule about many of them may apply to. */
function stepsOf(rule: Rule, value: Json, isNamed: (name: string) => boolean): string[] {
  if (rule.names && isObject(value)) return Object.keys(value).filter(isNamed)
  return rule.from !== undefined && Array.isArray(value) ? Object.keys(value).slice(rule.from) : []
}

/** The node that describes the place `path`; with `whole`, through the branches that this value takes. */
export function nodeAt(
  { solver, translator }: Question,
  root: SchemaNode,
  path: readonly string[],
  whole?: Json,
): SchemaNode | undefined {
  const find = (node: SchemaNode, depth: number): SchemaNode | undefined => {
    const value = valueAt(whole, path.slice(0, depth)) as Json | undefined
    if (value !== undefined && !solver.holds(translator.term(node), value)) return undefined
    const step = path[depth]
    const rules = translator.rules(node)
    if (step === undefined) {
      const [target] = rules.length === 1 && rules[0]?.keyword === '$ref' ? (rules[0].applies ?? []) : []
      return target ? find(target, depth) : node
    }
    for (const rule of rules) {
      const isInPlace = (rule.name ?? rule.names ?? rule.from) === undefined
      const isHere = rule.name === step || Number(step) >= (rule.from ?? Number.NaN)
      if (!isInPlace && !isHere && !(rule.names && solver.holds(rule.names, step))) continue
      for (const child of rule.applies ?? []) {
        const found = find(child, isInPlace ? depth : depth + 1)
        if (found) return found
      }
    }
    return undefined
  }
  return find(root, 0)
}
