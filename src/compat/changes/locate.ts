import { isObject, type JsonSchema, joinPointer, type SchemaObject, valueAt } from '../../contract/json.js'
import {
  areDisjoint,
  certainParts,
  entriesOf,
  fieldSchemas,
  itemSchema,
  type Outline,
  outline,
  schemasIn,
} from '../../contract/schema-parts.js'
import { forEachSubschema } from '../../contract/subschemas.js'

/** Finds the nodes of one schema that describe a place in a payload, and says where each is in the schema. */
export class Locator {
  readonly root: JsonSchema
  #pointers: Map<SchemaObject, string> | undefined

  constructor(root: JsonSchema) {
    this.root = root
  }

  pointerOf(node: SchemaObject): string {
    if (!this.#pointers) {
      const pointers = new Map<SchemaObject, string>()
      const visit = (schema: JsonSchema, pointer: string): void => {
        if (!isObject(schema)) return
        pointers.set(schema, pointer)
        forEachSubschema(schema, (subschema, path) => visit(subschema, pointer + joinPointer(path)))
      }
      visit(this.root, '')
      this.#pointers = pointers
    }
    return this.#pointers.get(node) ?? ''
  }

  outlineOf(nodes: readonly unknown[]): Outline {
    return outline(this.root, certainParts(this.root, nodes))
  }

  /** `nodes` and all that may apply with them, with only those branches of each union that `choose` keeps. */
  parts(nodes: readonly unknown[], choose: (branches: JsonSchema[]) => readonly JsonSchema[]): SchemaObject[] {
    const parts = new Set(certainParts(this.root, nodes))
    for (const part of parts) {
      const branches = [part.anyOf, part.oneOf]
        .map(schemasIn)
        .flatMap((union) => (union.length > 0 ? choose(union) : []))
      const conditional = [part.then, part.else, ...entriesOf(part.dependentSchemas).map(([, schema]) => schema)]
      for (const next of certainParts(this.root, [...branches, ...conditional])) parts.add(next)
    }
    return [...parts]
  }

  /** The parts that describe `value`, and then each value along `path` in it. */
  along(value: unknown, path: readonly string[]): SchemaObject[][] {
    const levels: SchemaObject[][] = []
    let nodes: unknown[] = [this.root]
    for (let depth = 0; depth <= path.length; depth++) {
      const [here, name = ''] = [valueAt(value, path.slice(0, depth)), path[depth]]
      const facts = this.outlineOf([schemaOfValue(here)])
      const parts = this.parts(nodes, (branches) => {
        const fitting = branches.filter((branch) => !areDisjoint(facts, this.outlineOf([branch])))
        return fitting.length > 0 ? fitting : branches
      })
      levels.push(parts)
      nodes = parts.flatMap((part) =>
        Array.isArray(here) ? [itemSchema(part, Number(name))] : fieldSchemas(part, name),
      )
    }
    return levels
  }
}

function schemaOfValue(value: unknown): SchemaObject {
  if (value === undefined) return {}
  if (!isObject(value)) return { type: value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value }
  const properties = Object.fromEntries(Object.entries(value).map(([name, field]) => [name, { const: field }]))
  return { type: 'object', required: Object.keys(value), properties }
}
