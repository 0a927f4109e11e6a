import { conjuncts, type Definitions, nameOfReference } from '../contract/definitions.js'
import { isObject, type JsonSchema, type SchemaObject } from '../contract/json.js'
import { declaredNames, patternSchemas, possibleParts } from '../contract/schema-parts.js'
import { docComment, propertyKey, quote } from './syntax.js'
import { ANYTHING, arrayOf, atom, intersection, literalType, NOTHING, type Type, union } from './type-algebra.js'

/** What the parts of a schema that apply to one value say about it together. */
interface Around {
  /** The JSON types that they allow, if they say. */
  readonly kinds: readonly string[] | undefined
  /** Whether one of them declares a field. */
  readonly hasFields: boolean
}

const ALONE: Around = { kinds: undefined, hasFields: false }
/** Any value but undefined. Combined with an optional field, `unknown` would leave undefined in. */
const PRESENT = union([atom('{}'), atom('null')], '')
const INDEX = '[key: string]'

/**
 * Writes canonical schemas as TypeScript types. A type takes every value that a producer may write. Objects are
 * closed, as they are for producers, so that a misspelt field does not compile.
 */
export class TypeWriter {
  readonly #definitions: Definitions
  readonly #nameOf: (definition: string) => string
  readonly #declaring = new Map<JsonSchema, boolean>()

  constructor(definitions: Definitions, nameOf: (definition: string) => string) {
    this.#definitions = definitions
    this.#nameOf = nameOf
  }

  declare(name: string, schema: JsonSchema, comment = commentOf(schema)): string {
    const { text, form } = this.#type(schema, '', ALONE)
    return `${comment}export ${form === 'object' ? `interface ${name} ${text}` : `type ${name} =${text.startsWith('\n') ? '' : ' '}${text}`}\n`
  }

  #type(schema: JsonSchema, indent: string, outer: Around): Type {
    if (!isObject(schema)) return schema ? ANYTHING : NOTHING
    const around = this.#around(schema, outer)
    const parts = (keyword: string): Type[] =>
      ((schema[keyword] ?? []) as JsonSchema[]).map((part) => this.#type(part, indent, around))
    const conditional = [schema.then, schema.else].map((part) => (part ?? true) as JsonSchema)
    return intersection([
      typeof schema.$ref === 'string' ? atom(this.#nameOf(nameOfReference(schema.$ref))) : ANYTHING,
      ...parts('allOf'),
      this.#own(schema, indent, around),
      schema.anyOf ? union(parts('anyOf'), indent) : ANYTHING,
      schema.oneOf ? union(parts('oneOf'), indent) : ANYTHING,
      'if' in schema && conditional.every((part) => this.#declares(part))
        ? union(
            conditional.map((part) => this.#type(part, indent, around)),
            indent,
          )
        : ANYTHING,
    ])
  }

  #around(schema: SchemaObject, outer: Around): Around {
    const isLeaf = !(schema.$ref || schema.allOf || schema.anyOf || schema.oneOf || schema.if)
    let { kinds } = outer
    for (const { type } of isLeaf ? [schema] : conjuncts(schema, this.#definitions)) {
      if (type === undefined) continue
      const stated = [type as string].flat().map((name) => (name === 'integer' ? 'number' : name))
      kinds = kinds?.filter((kind) => stated.includes(kind)) ?? stated
    }
    return { kinds, hasFields: outer.hasFields || (isLeaf ? hasOwnFields(schema) : this.#declares(schema)) }
  }

  /** Whether a field is declared by the schema, or by each branch of one of its unions. */
  #declares(schema: JsonSchema): boolean {
    const inEach = (branches: unknown): boolean =>
      Array.isArray(branches) && branches.every((b) => this.#declaresFields(b))
    return conjuncts(schema, this.#definitions).some(
      (part) => hasOwnFields(part) || inEach(part.anyOf) || inEach(part.oneOf),
    )
  }

  #declaresFields(schema: JsonSchema): boolean {
    if (!this.#declaring.has(schema)) this.#declaring.set(schema, this.#declares(schema))
    return this.#declaring.get(schema) as boolean
  }

  /** What the schema's own keywords say, apart from its references and combinations. */
  #own(schema: SchemaObject, indent: string, around: Around): Type {
    const values = 'const' in schema ? [schema.const] : (schema.enum as unknown[] | undefined)
    if (values) {
      const fitting = values.filter((value) => around.kinds?.includes(kindOf(value)) ?? true)
      return union(fitting.map(literalType), indent)
    }
    const shaped = [
      ...(describesObject(schema) || this.#conditionalNames(schema).length > 0 ? ['object'] : []),
      ...(describesArray(schema) ? ['array'] : []),
    ]
    const suggested = (schema['x-extensible-enum'] ?? []) as unknown[]
    if (schema.type === undefined && shaped.length === 0 && suggested.length === 0) return ANYTHING
    // With no `type` at all, `properties` also lets a string or a number through, which is never what its author means.
    const kinds = around.kinds ?? (shaped.length > 0 ? shaped : [...new Set(suggested.map(kindOf))])
    const members = kinds.flatMap((kind) => {
      if (kind === 'object') return [this.#object(schema, indent, around, kinds.length > 1)]
      if (kind === 'array') return [this.#array(schema, indent)]
      const known = suggested.filter((value) => kindOf(value) === kind && kind !== 'null').map(literalType)
      // `string & {}` takes any string, and still lets an editor offer the known ones.
      return [...known, atom(known.length > 0 ? `(${kind} & {})` : kind)]
    })
    return union(members, indent)
  }

  #object(schema: SchemaObject, indent: string, around: Around, inUnion: boolean): Type {
    const inner = `${indent}  `
    const required = new Set((schema.required ?? []) as string[])
    const properties = (schema.properties ?? {}) as Record<string, JsonSchema>
    const types: Type[] = []
    const member = (name: string, field: JsonSchema, own: Type): string => {
      // TypeScript sees `constructor` and `toString` on every object, so an absent one must not look mistyped.
      const inherited = !required.has(name) && name in Object.prototype ? [atom(`Object[${quote(name)}]`)] : []
      const type = union([own, ...inherited], inner)
      types.push(type)
      const gap = type.text.startsWith('\n') ? '' : ' '
      return `${commentOf(field, inner)}${inner}${propertyKey(name)}${required.has(name) ? '' : '?'}:${gap}${type.text}\n`
    }
    const members = Object.entries(properties).map(([name, field]) => {
      // A pattern that matches a declared name describes that field too, and may declare more inside it.
      const patterns = patternSchemas(schema, name)
      return member(
        name,
        field,
        this.#type(patterns.length > 0 ? { allOf: [field, ...patterns] } : field, inner, ALONE),
      )
    })
    for (const name of new Set([...required, ...this.#conditionalNames(schema)])) {
      if (!Object.hasOwn(properties, name)) members.push(member(name, true, required.has(name) ? PRESENT : ANYTHING))
    }
    const hasOptional = members.length > required.size
    const others = this.#others(schema, inner, around)
    if (others) {
      // An index signature covers the declared fields too.
      const covering = union([others, ...types, ...(hasOptional ? [atom('undefined')] : [])], inner, false)
      if (members.length === 0 && !covering.text.includes('\n'))
        return { text: `{ ${INDEX}: ${covering.text} }`, form: 'object' }
      members.push(`${inner}${INDEX}: ${covering.text}\n`)
    }
    if (members.length > 0) return { text: `{\n${members.join('')}${indent}}`, form: 'object' }
    return inUnion ? atom('object') : ANYTHING
  }

  /** The type of the fields that `properties` does not name, if a producer may write any. */
  #others(schema: SchemaObject, indent: string, around: Around): Type | undefined {
    const patterns = Object.values((schema.patternProperties ?? {}) as Record<string, JsonSchema>)
    const isCombined = ['$ref', 'allOf', 'anyOf', 'oneOf', 'if', 'dependentSchemas'].some(
      (keyword) => keyword in schema,
    )
    // `unevaluatedProperties` leaves out what the other parts declare, which an index signature cannot.
    const unevaluated = isCombined && isObject(schema.unevaluatedProperties) ? true : schema.unevaluatedProperties
    const rest = (schema.additionalProperties ?? unevaluated) as JsonSchema | undefined
    if (rest === undefined) return patterns.length > 0 || !around.hasFields ? ANYTHING : undefined
    if (rest === false && patterns.length === 0) return around.hasFields || isCombined ? undefined : NOTHING
    if (isCombined && schema.additionalProperties === undefined) return ANYTHING
    return union(
      [...patterns, rest].map((field) => this.#type(field, indent, ALONE)),
      indent,
      false,
    )
  }

  /** Fields that are declared only under a condition. Where it does not hold, they may be anything. */
  #conditionalNames(schema: SchemaObject): string[] {
    if (!('if' in schema || schema.dependentSchemas)) return []
    const { if: guard, then, else: otherwise, dependentSchemas } = schema
    return possibleParts({ $defs: this.#definitions }, [
      { if: guard, then, else: otherwise, dependentSchemas },
    ]).flatMap(declaredNames)
  }

  #array(schema: SchemaObject, indent: string): Type {
    const rest = this.#type((schema.items ?? true) as JsonSchema, indent, ALONE)
    const prefix = (schema.prefixItems ?? []) as JsonSchema[]
    if (prefix.length === 0) return arrayOf(rest)
    const [least, most] = [Number(schema.minItems ?? 0), Number(schema.maxItems ?? Number.POSITIVE_INFINITY)]
    const items = prefix.map((item, index) => {
      const type = this.#type(item, indent, ALONE)
      return index < least ? type.text : `${arrayOf(type).text.slice(0, -2)}?`
    })
    if (rest !== NOTHING && most > prefix.length) items.push(`...${arrayOf(rest).text}`)
    return atom(`[${items.join(', ')}]`)
  }
}

function hasOwnFields(schema: SchemaObject): boolean {
  return (schema.properties !== undefined || schema.required !== undefined) && declaredNames(schema).length > 0
}

const OBJECT_KEYWORDS = ['properties', 'required', 'additionalProperties', 'patternProperties', 'dependentSchemas']

function describesObject(schema: SchemaObject): boolean {
  return OBJECT_KEYWORDS.some((keyword) => keyword in schema)
}

function describesArray(schema: SchemaObject): boolean {
  return 'items' in schema || 'prefixItems' in schema
}

function kindOf(value: unknown): string {
  if (value === null) return 'null'
  return Array.isArray(value) ? 'array' : typeof value
}

function commentOf(schema: JsonSchema, indent = ''): string {
  if (!isObject(schema)) return ''
  const tags = []
  if (typeof schema.format === 'string') tags.push(`@format ${schema.format.replaceAll('@', '')}`)
  if (schema.default !== undefined) tags.push(`@default ${JSON.stringify(schema.default).replaceAll('@', '\\u0040')}`)
  if (schema.deprecated === true) tags.push('@deprecated')
  return docComment(schema.description as string | undefined, tags, indent)
}
