import { addTo } from '../../contract/groups.js'
import { isObject, type SchemaObject } from '../../contract/json.js'
import type { Node } from '../source/node.js'
import type { Resolver } from '../source/resolver.js'

/** A schema that stands for one of several others, which a field's value may tell apart. */
export interface Family {
  readonly keyword: 'oneOf' | 'anyOf'
  /** The members, when the parent does not list them: the schemas beside it that extend it. */
  readonly unlisted: readonly Node[]
  /** The values of the schemas that extend the parent on the way to a member. They take its own fields, not its choice. */
  readonly heirs: ReadonlySet<unknown>
  /** The discriminator's values for each member that its `mapping` names, by the member's value or its key. */
  readonly mapping: ReadonlyMap<unknown, string[]>
}

/** Reads inheritance as OpenAPI and AsyncAPI write it: a parent with a `discriminator`, and children that `allOf` it. */
export class Inheritance {
  readonly #resolver: Resolver
  readonly #families = new Map<unknown, Family | undefined>()
  readonly #children = new Map<unknown, Map<unknown, Node[]>>()

  constructor(resolver: Resolver) {
    this.#resolver = resolver
  }

  familyOf(parent: Node): Family | undefined {
    const { value } = parent
    if (!isObject(value) || !(value.oneOf || value.anyOf || value.discriminator)) return undefined
    if (!this.#families.has(value)) this.#families.set(value, this.#family(parent))
    return this.#families.get(value)
  }

  /** The constraint that ties `member` to its value of the discriminator, unless its own schema already does that. */
  pin(parent: Node, member: Node): SchemaObject {
    const field = tagOf(parent)
    if (field === undefined) return {}
    const mapping = this.familyOf(parent)?.mapping ?? new Map<unknown, string[]>()
    const mapped = [...(mapping.get(member.value) ?? []), ...(mapping.get(member.key) ?? [])]
    const inherits = member === parent || this.familyOf(parent)?.heirs.has(member.value)
    if (mapped.length === 0 && (!(inherits || mapping.size > 0) || this.#restricts(member, field, parent))) return {}
    const stated = member.get('x-discriminator-value')?.text
    const names = stated ? [stated] : [member.key.split('.').at(-1), member.key || member.get('title')?.text]
    const values = mapped.length > 0 ? mapped : [...new Set(names.filter(Boolean))]
    const allowed = values.length === 1 ? { const: values[0] } : { enum: values }
    return { properties: { [field]: allowed }, required: [field] }
  }

  #family(parent: Node): Family | undefined {
    const keyword = parent.get('anyOf') && !parent.get('oneOf') ? 'anyOf' : 'oneOf'
    const listed = parent.get(keyword)?.children()
    if (!listed && tagOf(parent) === undefined) return undefined
    const members =
      listed?.flatMap((branch) => this.#resolver.follow(branch, 'quiet') ?? []) ?? this.#descendants(parent)
    const heirs = new Set<unknown>()
    const seen = new Set<unknown>()
    const inherits = (schema: Node): boolean => {
      if (schema.value === parent.value) return true
      if (seen.has(schema.value)) return heirs.has(schema.value)
      seen.add(schema.value)
      if (this.#bases(schema).filter(inherits).length > 0) heirs.add(schema.value)
      return heirs.has(schema.value)
    }
    for (const member of members) inherits(member)
    if (heirs.size === 0 && (!listed || tagOf(parent) === undefined)) return undefined
    const mapping = new Map<unknown, string[]>()
    for (const entry of parent.get('discriminator')?.get('mapping')?.children() ?? []) {
      addTo(
        mapping,
        this.#resolver.follow(this.#resolver.target(entry, 'quiet'), 'quiet')?.value ?? entry.value,
        entry.key,
      )
    }
    return { keyword, unlisted: listed ? [] : members, heirs, mapping }
  }

  #descendants(parent: Node): Node[] {
    const container = parent.parent
    if (!container) return []
    let children = this.#children.get(container.value)
    if (!children) {
      children = new Map()
      for (const sibling of container.children()) {
        const child = this.#resolver.follow(sibling, 'quiet') ?? sibling
        for (const base of this.#bases(child)) addTo(children, base.value, child)
      }
      this.#children.set(container.value, children)
    }
    const found = new Map<unknown, Node>([[parent.value, parent]])
    for (const value of found.keys()) for (const child of children.get(value) ?? []) found.set(child.value, child)
    return [...found.values()].slice(1).sort((a, b) => (a.key < b.key ? -1 : 1))
  }

  #bases(schema: Node): Node[] {
    return (schema.get('allOf')?.children() ?? []).flatMap((part) => this.#resolver.follow(part, 'quiet') ?? [])
  }

  /** Whether the member, or an inline part of it, lists the values of `field`. */
  #restricts(member: Node, field: string, parent: Node): boolean {
    return [member, ...this.#bases(member)].some((part) => {
      if (part.value === parent.value && member !== parent) return false
      const schema = this.#resolver.follow(part.get('properties')?.get(field), 'quiet')
      return Boolean(schema?.at('const') ?? schema?.at('enum'))
    })
  }
}

/** AsyncAPI writes the field's name, OpenAPI a mapping that holds it. */
function tagOf(schema: Node): string | undefined {
  const discriminator = schema.get('discriminator')
  return discriminator?.text ?? discriminator?.get('propertyName')?.text
}
