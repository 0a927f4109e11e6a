import { compileSchema } from '../../contract/ajv.js'
import { isObject, type Json, type JsonSchema, type SchemaObject } from '../../contract/json.js'
import { SUBSCHEMA_KEYWORDS } from '../../contract/subschemas.js'
import { GaveUp } from './logic/budget.js'
import { remoteReason } from './logic/holds.js'
import { interruptible } from './logic/interruptible.js'
import type { SchemaNode } from './translate/document.js'
import { isAssertion } from './translate/rules.js'

const MAX_VALUES = 2 ** 21
const PRUNED_COMPILES = 8
const UNUSED_NAME = '\0no witness has this field'

/** Asks ajv, which shares no reasoning with the prover, whether a schema accepts a value. */
export class Referee {
  readonly #root: SchemaNode
  readonly #assertFormats: boolean
  #names: ReadonlySet<string> | undefined = new Set()
  #validate: ((value: Json) => boolean) | undefined
  #compiles = 0

  constructor(root: SchemaNode, assertFormats: boolean) {
    this.#root = root
    this.#assertFormats = assertFormats
  }

  /** @throws {GaveUp} if ajv cannot tell in good time. */
  accepts(value: Json): boolean {
    const names = namesIn(value)
    const covered = this.#names
    if (!this.#validate || (covered && [...names].some((name) => !covered.has(name)))) {
      this.#names = ++this.#compiles > PRUNED_COMPILES ? undefined : names
      this.#validate = compileSchema(restate(this.#root, this.#names), { assertFormats: this.#assertFormats })
    }
    const validate = this.#validate
    const accepted = interruptible(() => validate(value))
    if (accepted === undefined) throw new GaveUp('ajv takes too long to confirm the example; a pattern may backtrack')
    return accepted
  }
}

function namesIn(root: Json): Set<string> {
  const names = new Set<string>()
  let count = 0
  const visit = (value: Json): void => {
    if (++count > MAX_VALUES) throw new GaveUp('the smallest example found is too large to confirm')
    if (typeof value !== 'object' || value === null) return
    if (isObject(value)) for (const name of Object.keys(value)) names.add(name)
    for (const inner of Object.values(value)) visit(inner)
  }
  visit(root)
  return names
}

/**
 * The schema as self-contained 2020-12. Compiling is most of ajv's cost, so `properties` keeps only `names`: the
 * others cannot matter to a value that has no field of that name.
 */
function restate(root: SchemaNode, names: ReadonlySet<string> | undefined): JsonSchema {
  const $defs: SchemaObject = {}
  const ids = new Map<SchemaNode, number>()
  const refer = (target: SchemaNode | string): SchemaObject => {
    if (typeof target === 'string') throw new GaveUp(remoteReason(target))
    if (!ids.has(target)) {
      const id = ids.size
      ids.set(target, id)
      $defs[id] = convert(target)
    }
    return { $ref: `#/$defs/${ids.get(target)}` }
  }
  const convert = (node: SchemaNode): JsonSchema => {
    if (typeof node.source === 'boolean') return node.source
    const schema: SchemaObject = {}
    for (const [keyword, value] of Object.entries(node.keywords)) {
      if (value === undefined || !isAssertion(keyword)) continue
      const holds = SUBSCHEMA_KEYWORDS.get(keyword)
      if (holds === undefined) schema[keyword] = value
      else if (holds === 'single') schema[keyword] = convert(node.child(keyword) as SchemaNode)
      else if (holds === 'list') schema[keyword] = node.branches(keyword).map(convert)
      else {
        const kept = node.children(keyword).filter(([name]) => keyword !== 'properties' || (names?.has(name) ?? true))
        schema[keyword] = Object.fromEntries(kept.map(([name, child]) => [name, convert(child)]))
      }
    }
    // After a union that evaluated no field, ajv throws in `patternProperties` unless `properties` names something.
    if (schema.patternProperties) schema.properties = { [UNUSED_NAME]: true, ...(schema.properties as SchemaObject) }
    const [first, ...others] = node.targets().map(refer)
    if (others.length > 0) schema.allOf = [...others, ...((schema.allOf as unknown[]) ?? [])]
    return { ...schema, ...first }
  }
  const schema = convert(root)
  return typeof schema === 'boolean' ? schema : { ...schema, $defs }
}
