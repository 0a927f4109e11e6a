import type { JsonSchema, SchemaObject } from './json.js'
import { entriesOf, patternSchemas, propertySchema, reach, refTarget, schemasIn } from './schema-parts.js'

/** Works out which fields and items are left for `unevaluatedProperties` and `unevaluatedItems`, as 2020-12 defines. */
export class Leftovers {
  readonly #root: JsonSchema
  readonly #accepts: (schema: JsonSchema, value: unknown) => boolean
  /** Without these, each level of a recursive union would check all the levels below it twice. */
  readonly #verdicts = new Map<JsonSchema, Map<unknown, boolean>>()

  constructor(root: JsonSchema, accepts: (schema: JsonSchema, value: unknown) => boolean) {
    this.#root = root
    this.#accepts = accepts
  }

  fields(node: SchemaObject, value: object): string[] {
    const parts = this.#partsFor(node, value)
    const takesAll = (part: SchemaObject): boolean =>
      part.additionalProperties !== undefined || (part !== node && part.unevaluatedProperties !== undefined)
    if (parts.some(takesAll)) return []
    return Object.keys(value).filter((name) =>
      parts.every((part) => propertySchema(part, name) === undefined && patternSchemas(part, name).length === 0),
    )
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

  #fits(schema: JsonSchema, value: unknown): boolean {
    const verdicts = this.#verdicts.get(schema) ?? new Map<unknown, boolean>()
    this.#verdicts.set(schema, verdicts)
    if (!verdicts.has(value)) verdicts.set(value, this.#accepts(schema, value))
    return verdicts.get(value) as boolean
  }
}
