import { isObject, type JsonSchema, type SchemaObject } from './json.js'
import { type Case, Cases, type Choice, NOTHING } from './schema-cases.js'
import {
  declaredNames,
  entriesOf,
  fieldSchemas,
  invitesOtherFields,
  itemSchema,
  patternSchemas,
  possibleParts,
  propertySchema,
  refTarget,
  schemasIn,
} from './schema-parts.js'
import { compilePattern, valueKey } from './values.js'

/** Past this many combinations of branches for one value, what any remaining branch declares counts as declared. */
const MAX_COMBINATIONS = 128
const MAX_INLINE_DEPTH = 12

/**
 * What a producer may write under a schema in canonical form: what the schema accepts, less any undeclared field and
 * any value that an `x-extensible-enum` does not list. A field is declared if `properties` or `required` names it, or
 * `patternProperties` matches it, in a part that applies to its object. A map, an object that declares nothing and one
 * that says `additionalProperties: true` stay open.
 *
 * The gate and the run-time validators both use this, which makes the gate's proofs true of running producers.
 */
export function producerSchema(schema: JsonSchema): JsonSchema {
  if (!isObject(schema)) return schema
  const { $defs = {}, $schema: _dialect, $id: _id, ...body } = schema
  const narrowing = new Narrowing(schema)
  const narrowed = narrowing.narrow(body, NOTHING) as SchemaObject
  const defs = { ...($defs as SchemaObject), ...narrowing.finish() }
  return Object.keys(defs).length > 0 ? { ...narrowed, $defs: defs } : narrowed
}

/**
 * Narrows one node at a time, the host, knowing the other parts that apply to the same value. A narrowed node is used
 * only where matching less can make the whole accept less. Under `not`, `if` and an overlapping `oneOf` the nodes stay
 * as written, and so do the `$defs` that they refer to.
 */
class Narrowing {
  readonly #root: SchemaObject
  readonly #cases: Cases
  readonly #ids = new Map<unknown, number>()
  readonly #seen = new Set<string>()
  readonly #defs = new Map<string, { name: string; build: () => JsonSchema }>()
  #depth = 0

  constructor(root: SchemaObject) {
    this.#root = root
    this.#cases = new Cases(root)
  }

  /** `combinations` counts the cases that this value has been split into so far. */
  narrow(node: JsonSchema, around: Case, combinations = 1): JsonSchema {
    if (node === false) return false
    const known = this.#cases.extend(around, [node])
    if (!known.parts.some((part) => this.#cases.matters(part))) return node
    const target = isObject(node) && isBareRef(node) ? refTarget(this.#root, node.$ref) : undefined
    if (target === false) return false
    const host = target ?? node
    const inPlace = target === undefined ? known : this.#cases.extend(around, [target])
    const build = (): JsonSchema => this.#build(host === true ? {} : host, inPlace, combinations)

    // What is needed twice, as in a cycle, becomes a definition. So does what lies deep, which spares the call stack.
    const key = [[host], inPlace.parts, inPlace.choices].map((items) => this.#keyOf(items)).join('|')
    if (target === undefined && !this.#seen.has(key) && this.#depth < MAX_INLINE_DEPTH) {
      this.#seen.add(key)
      this.#depth++
      const built = build()
      this.#depth--
      return built
    }
    const def = this.#defs.get(key) ?? { name: `written.${this.#defs.size}`, build }
    this.#defs.set(key, def)
    return { $ref: `#/$defs/${def.name}` }
  }

  /** Builds the definitions that were asked for, and those that they ask for in turn. */
  finish(): SchemaObject {
    const defs: SchemaObject = {}
    for (const { name, build } of this.#defs.values()) defs[name] = build()
    return defs
  }

  #keyOf(items: readonly unknown[]): string {
    for (const item of items) if (!this.#ids.has(item)) this.#ids.set(item, this.#ids.size)
    return items
      .map((item) => this.#ids.get(item))
      .sort()
      .join()
  }

  #build(host: SchemaObject, known: Case, combinations: number): JsonSchema {
    if (!this.#canEdit(host, known)) return { allOf: [host, this.#build({}, known, combinations)] }
    const choice = known.choices.find((choice) => 'branches' in choice) ?? known.choices[0]
    if (choice && combinations <= MAX_COMBINATIONS) return this.#split(host, known, choice, combinations)
    const { parts } = this.#cases.assumeAll(known)
    return withListedValues({ ...host, ...this.#fields(host, parts), ...this.#items(host, parts) }, parts)
  }

  /** Some keywords mean "all that my neighbours leave", so giving them new neighbours would change their meaning. */
  #canEdit(host: SchemaObject, known: Case): boolean {
    const isUnevaluated = (part: SchemaObject): boolean => 'unevaluatedProperties' in part || 'unevaluatedItems' in part
    if (isUnevaluated(host)) return false
    if (host.additionalProperties === undefined) return true
    const parts = possibleParts(this.#root, known.parts)
    return parts.every((part) => part === host || part.patternProperties === undefined)
  }

  #split(host: SchemaObject, known: Case, choice: Choice, combinations: number): JsonSchema {
    const after = (nodes: readonly unknown[]): Case => this.#cases.extend(known, nodes, choice)
    if ('guard' in choice) {
      const passed = after(choice.passed)
      return conjoin(host, {
        if: choice.guard,
        // biome-ignore lint/suspicious/noThenProperty: the JSON Schema keyword
        then: this.narrow(true, passed, combinations * (passed.choices.length + 1)),
        else: this.narrow(true, after(choice.failed), combinations),
      })
    }
    const rest = after([])
    const branches = choice.branches.map((branch) => this.narrow(branch, rest, combinations * choice.branches.length))
    if (choice.owner === host && choice.disjoint) return { ...host, [choice.keyword]: branches }
    return conjoin(host, { anyOf: branches })
  }

  #child(own: JsonSchema, applying: readonly unknown[]): JsonSchema {
    const others = applying.filter((node) => node !== own)
    return this.narrow(own, this.#cases.extend(NOTHING, others))
  }

  #fields(host: SchemaObject, parts: readonly SchemaObject[]): SchemaObject {
    const names = [...new Set(parts.flatMap(declaredNames))]
    const isOpen = names.length === 0 || parts.some(invitesOtherFields)
    const rest = (host.additionalProperties ?? true) as JsonSchema
    const orUnevaluated = (schemas: readonly unknown[]): readonly unknown[] =>
      schemas.some((schema) => schema !== undefined) ? schemas : parts.map((part) => part.unevaluatedProperties)
    const applyingTo = (name: string): readonly unknown[] =>
      orUnevaluated(parts.flatMap((part) => fieldSchemas(part, name)))

    const properties = names.map((name) => {
      const own = propertySchema(host, name) ?? (patternSchemas(host, name).length > 0 || rest)
      return [name, this.#child(own, applyingTo(name))]
    })
    const sources = new Set(parts.flatMap((part) => Object.keys(part.patternProperties ?? {})))
    const patterns = [...sources].map((source) => {
      const under = (part: SchemaObject): JsonSchema | undefined =>
        new Map(entriesOf(part.patternProperties)).get(source)
      const applying = parts.map((part) => under(part) ?? part.additionalProperties)
      const own = under(host) ?? true
      const narrowed = this.#child(own, applying)
      // A pattern also covers the declared names that match it, and those may declare more.
      const declared = names.filter((name) => narrowed !== own && compilePattern(source).test(name))
      const alternatives = declared.map((name) => this.#child(own, applyingTo(name)))
      return [source, alternatives.length > 0 ? { anyOf: [narrowed, ...alternatives] } : narrowed]
    })
    const others = isOpen && this.#child(rest, orUnevaluated(parts.map((part) => part.additionalProperties)))
    return {
      ...(properties.length > 0 && { properties: Object.fromEntries(properties) }),
      ...(patterns.length > 0 && { patternProperties: Object.fromEntries(patterns) }),
      ...(others !== true && { additionalProperties: others }),
    }
  }

  #items(host: SchemaObject, parts: readonly SchemaObject[]): SchemaObject {
    const at = (index: number): JsonSchema => {
      const applying = parts.flatMap((part) => itemSchema(part, index) ?? [])
      const unevaluated = parts.map((part) => part.unevaluatedItems)
      return this.#child(itemSchema(host, index) ?? true, applying.length > 0 ? applying : unevaluated)
    }
    const length = Math.max(0, ...parts.map((part) => schemasIn(part.prefixItems).length))
    const items = at(length)
    return {
      ...(length > 0 && { prefixItems: Array.from({ length }, (_, index) => at(index)) }),
      ...(items !== true && { items }),
    }
  }
}

function withListedValues(host: SchemaObject, parts: readonly SchemaObject[]): SchemaObject {
  const lists = parts.filter((part) => Array.isArray(part['x-extensible-enum']))
  if (lists.length === 0) return host
  const isNullable = parts.some((part) => [part.type].flat().includes('null'))
  const values = [...lists.flatMap((part) => part['x-extensible-enum']), ...(isNullable ? [null] : [])]
  return conjoin(host, { enum: [...new Map(values.map((value) => [valueKey(value), value])).values()] })
}

function conjoin(host: SchemaObject, more: SchemaObject): SchemaObject {
  const clashes = Object.keys(more).some((keyword) => keyword in host)
  return clashes ? { ...host, allOf: [...schemasIn(host.allOf), more] } : { ...host, ...more }
}

const ANNOTATIONS =
  /^(title|description|default|examples?|deprecated|readOnly|writeOnly|\$comment|x-(?!extensible-enum$).*)$/

/** A keyword that has no bearing on which values a producer may write or a consumer accepts. */
export function isAnnotation(keyword: string): boolean {
  return ANNOTATIONS.test(keyword)
}

function isBareRef(node: SchemaObject): boolean {
  return Object.keys(node).every((keyword) => keyword === '$ref' || isAnnotation(keyword))
}
