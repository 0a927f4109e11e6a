import type { JsonSchema, SchemaObject } from './json.js'
import {
  areDisjoint,
  certainParts,
  declaredNames,
  entriesOf,
  invitesOtherFields,
  outline,
  possibleParts,
  schemasIn,
} from './schema-parts.js'
import { isSchema } from './subschemas.js'

/** A union of which exactly one branch matches. */
export interface Union {
  readonly owner: SchemaObject
  readonly keyword: 'oneOf' | 'anyOf'
  readonly branches: readonly JsonSchema[]
  /** The branches exclude each other however they are narrowed. */
  readonly disjoint: boolean
}

/** Parts that apply if a value matches `guard`, and parts that apply if it does not. */
export interface Test {
  readonly guard: JsonSchema
  readonly passed: readonly unknown[]
  readonly failed: readonly unknown[]
}

export type Choice = Union | Test

/** The parts known to apply to a value, and the choices that could still add to them. */
export interface Case {
  readonly parts: readonly SchemaObject[]
  readonly choices: readonly Choice[]
}

export const NOTHING: Case = { parts: [], choices: [] }

/** Works out which parts of one schema apply to a value, leaving out choices that change nothing for a producer. */
export class Cases {
  readonly #root: JsonSchema
  readonly #choices = new Map<SchemaObject, Choice[]>()
  readonly #matters = new Map<SchemaObject, boolean>()

  constructor(root: JsonSchema) {
    this.#root = root
  }

  /** `known`, with `nodes` applying too, and the choice that brought them made. */
  extend(known: Case, nodes: readonly unknown[], made?: Choice): Case {
    const added = certainParts(this.#root, nodes).filter((part) => !known.parts.includes(part))
    const parts = [...known.parts, ...added]
    const pending = [
      ...known.choices.filter((choice) => choice !== made),
      ...added.flatMap((part) => this.#choicesOf(part)),
    ]
    if (pending.length === 0) return { parts, choices: [] }
    const declared = new Set(parts.flatMap(declaredNames))
    const choices = pending.filter((choice) => this.#adds(nodesOf(choice), declared))
    const facts = outline(this.#root, parts)
    const settled = choices.find(
      (choice): choice is Test =>
        'guard' in choice && areDisjoint(facts, outline(this.#root, certainParts(this.#root, [choice.guard]))),
    )
    return settled ? this.extend({ parts, choices }, settled.failed, settled) : { parts, choices }
  }

  /** `known`, as if every branch that is left applied. */
  assumeAll(known: Case): Case {
    const assumed = possibleParts(this.#root, known.choices.flatMap(nodesOf))
    return { parts: [...new Set([...known.parts, ...assumed])], choices: [] }
  }

  /** Whether anything at or below `node` bears on what a producer may write. */
  matters(node: unknown): boolean {
    if (typeof node !== 'object' || node === null) return false
    let matters = this.#matters.get(node as SchemaObject)
    if (matters === undefined) {
      this.#matters.set(node as SchemaObject, true)
      matters = this.#adds([node], new Set())
      this.#matters.set(node as SchemaObject, matters)
    }
    return matters
  }

  #adds(nodes: readonly unknown[], declared: ReadonlySet<string>): boolean {
    return possibleParts(this.#root, nodes).some(
      (part) =>
        declaredNames(part).some((name) => !declared.has(name)) ||
        invitesOtherFields(part) ||
        part.patternProperties !== undefined ||
        part['x-extensible-enum'] !== undefined ||
        entriesOf(part.properties).some(([, field]) => this.matters(field)) ||
        [part.items, part.unevaluatedItems, ...schemasIn(part.prefixItems)].some((item) => this.matters(item)),
    )
  }

  #choicesOf(part: SchemaObject): Choice[] {
    let choices = this.#choices.get(part)
    if (!choices) {
      choices = [...this.#unionChoices(part, 'oneOf'), ...this.#unionChoices(part, 'anyOf')]
      if (isSchema(part.if)) choices.push({ guard: part.if, passed: [part.if, part.then], failed: [part.else] })
      for (const [name, schema] of entriesOf(part.dependentSchemas)) {
        choices.push({ guard: { type: 'object', required: [name] }, passed: [schema], failed: [] })
      }
      this.#choices.set(part, choices)
    }
    return choices
  }

  #unionChoices(owner: SchemaObject, keyword: Union['keyword']): Choice[] {
    const branches = schemasIn(owner[keyword])
    if (branches.length === 0) return []
    const outlines = branches.map((branch) => outline(this.#root, certainParts(this.#root, [owner, branch])))
    const disjoint = outlines.every((a, at) => outlines.slice(0, at).every((b) => areDisjoint(a, b)))
    if (disjoint || keyword === 'oneOf') return [{ owner, keyword, branches, disjoint }]
    return branches.map((branch) => ({ guard: branch, passed: [branch], failed: [] }))
  }
}

function nodesOf(choice: Choice): readonly unknown[] {
  return 'guard' in choice ? [...choice.passed, ...choice.failed] : choice.branches
}
