import { isObject, type JsonSchema, type SchemaObject } from './json.js'
import { certainParts } from './schema-parts.js'
import { forEachSubschema } from './subschemas.js'

/** Shared schemas by name. Canonical schemas refer to them as `#/$defs/<Name>`. */
export type Definitions = Readonly<Record<string, JsonSchema>>

export function nameOfReference(reference: string): string {
  return reference.slice('#/$defs/'.length)
}

const references = new WeakMap<object, string[]>()

/** The definitions that a schema refers to directly, in the order written. */
export function referencedNames(schema: JsonSchema): readonly string[] {
  if (!isObject(schema)) return []
  let names = references.get(schema)
  if (!names) {
    const found = new Set<string>()
    const visit = (node: JsonSchema): void => {
      if (!isObject(node)) return
      if (typeof node.$ref === 'string') found.add(nameOfReference(node.$ref))
      forEachSubschema(node, visit)
    }
    visit(schema)
    names = [...found]
    references.set(schema, names)
  }
  return names
}

/** `root` made self-contained: its `$defs` hold all that it reaches, and nothing else. */
export function withDefinitions(root: JsonSchema, definitions: Definitions): JsonSchema {
  const reached = new Set(referencedNames(root))
  if (!isObject(root) || reached.size === 0) return root
  for (const name of reached) for (const next of referencedNames(definitions[name] ?? true)) reached.add(next)
  return { ...root, $defs: Object.fromEntries([...reached].sort().map((name) => [name, definitions[name]])) }
}

/** The schemas that all apply to a value that `schema` describes: itself, what it refers to and its `allOf`. */
export function conjuncts(schema: JsonSchema | undefined, definitions: Definitions): SchemaObject[] {
  return certainParts({ $defs: definitions }, [schema])
}
