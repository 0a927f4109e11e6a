import type { JsonSchema, SchemaObject } from './json.js'
import { certainParts, entriesOf, possibleParts, reach, refTarget, schemasIn } from './schema-parts.js'
import { compilePattern } from './values.js'

/** Works out which fields and items are left for `unevaluatedProperties` and `unevaluatedItems`, as 2020-12 defines. */
export class Leftovers {
  readonly #root: JsonSchema
  readonly #accepts: (schema: JsonSchema, value: unknown) => boolean
  /** Without these, each level of a recursive union would check all the levels below it twice. */
  readonly #verdicts = new Map<JsonSchema, Map<unknown, boolean>>()
  /** For each node met: its parts, if they are the same for every value. */
  readonly #fixedParts = new Map<SchemaObject, SchemaObject[] | undefined>()
  readonly #nameTests = new Map<SchemaObject, (name: string) => boolean>()

  constructor(root: JsonSchema, accepts: (schema: JsonSchema, value: unknown) => boolean) {
    this.#root = root
    this.#accepts = accepts
  }

  fields(node: SchemaObject, value: object): string[] {
    const parts = this.#partsFor(node, value)
    const takesAll = (part: SchemaObject): boolean =>
      part.additionalProperties !== undefined || (part !== node && part.unevaluatedProperties !== undefined)
    if (parts.some(takesAll)) return []
    const tests = parts.map((part) => this.#nameTestOf(part))
    return Object.keys(value).filter((name) => !tests.some((names) => names(name)))
  }

  items(node: SchemaObject, value: unknown[]): number[] {
    const parts = this.#partsFor(node, value)
    const takesAll = (part: SchemaObject): boolean =>
      part.items !== undefined || (part !== node && part.unevaluatedItems !== undefined)
    if (parts.some(takesAll)) return []
    const from = Math.max(...parts.map((part) => schemasIn(part.prefixItems).length))
    const sought = schemasIn(parts.map((part) => part.contains))
    return [...value.keys()].slice(from).filter((at) => !sought.some((schema) => this.#fits(schema, value[at])))
  }

  /** Ends the check of one value, which may change before the next. */
  forget(): void {
    this.#verdicts.clear()
  }

  /** `node`, and all that applies with it to this value, which the keywords before have accepted. */
  #partsFor(node: SchemaObject, value: object): SchemaObject[] {
    if (!this.#fixedParts.has(node)) {
      const certain = certainParts(this.#root, [node])
      this.#fixedParts.set(node, certain.length === possibleParts(this.#root, [node]).length ? certain : undefined)
    }
    const fixed = this.#fixedParts.get(node)
    if (fixed) return fixed
    const fits = (schema: JsonSchema): boolean => this.#fits(schema, value)
    const isPresent = (name: string): boolean => !Array.isArray(value) && Object.hasOwn(value, name)
    return reach([node], (part) => [
      refTarget(this.#root, part.$ref),
      ...schemasIn(part.allOf),
      ...[part.anyOf, part.oneOf].flatMap(schemasIn).filter(fits),
      ...schemasIn([part.if]).flatMap((condition) => (fits(condition) ? [condition, part.then] : [part.else])),
      ...entriesOf(part.dependentSchemas).map(([name, schema]) => isPresent(name) && schema),
    ])
  }

  /** Whether the part's `properties` or `patternProperties` take a name. */
  #nameTestOf(part: SchemaObject): (name: string) => boolean {
    let test = this.#nameTests.get(part)
    if (!test) {
      const listed = new Set(Object.keys(part.properties ?? {}))
      const patterns = Object.keys(part.patternProperties ?? {}).map(compilePattern)
      test = (name) => listed.has(name) || patterns.some((pattern) => pattern.test(name))
      this.#nameTests.set(part, test)
    }
    return test
  }

  #fits(schema: JsonSchema, value: unknown): boolean {
    const verdicts = this.#verdicts.get(schema) ?? new Map<unknown, boolean>()
    this.#verdicts.set(schema, verdicts)
    if (!verdicts.has(value)) verdicts.set(value, this.#accepts(schema, value))
    return verdicts.get(value) as boolean
  }
}
