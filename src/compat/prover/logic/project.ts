import { bitOf, type JsonType, partsOf, type Scalar, type Term, type Terms, typeOf } from './terms.js'

/** Rewrites terms for values of one type, leaving only `and` and `not` over facts about that type. */
export class Projection {
  readonly #terms: Terms
  readonly #type: JsonType
  readonly #bit: number
  readonly #done = new Map<Term, Term>()

  constructor(terms: Terms, type: JsonType) {
    this.#terms = terms
    this.#type = type
    this.#bit = bitOf(type)
  }

  of(term: Term): Term {
    if (term.must & this.#bit) return this.#terms.all
    if (!(term.may & this.#bit)) return this.#terms.none
    let projected = this.#done.get(term)
    if (!projected) {
      projected = this.#project(term)
      this.#done.set(term, projected)
    }
    return projected
  }

  #project(term: Term): Term {
    const terms = this.#terms
    switch (term.kind) {
      case 'and':
        return terms.and(term.parts.map((part) => this.of(part)))
      case 'not':
        return terms.not(this.of(term.inner))
      case 'ref':
        return this.of(term.target)
      case 'values':
        if (term.may === this.#bit) return term
        return terms.values([...term.values].filter((value) => typeOf(value) === this.#type))
      case 'atMostOne':
        return this.#atMostOne(overlapping(term.parts.map((part) => this.of(part)).filter((p) => p !== terms.none)))
      default:
        return term
    }
  }

  /** Halving keeps this to n log n terms, where pairs would need n squared. */
  #atMostOne(parts: readonly Term[]): Term {
    const terms = this.#terms
    if (parts.length < 2) return terms.all
    const halves = [parts.slice(0, parts.length >> 1), parts.slice(parts.length >> 1)]
    const both = terms.and(halves.map((half) => terms.or(half)))
    return terms.and([terms.not(both), ...halves.map((half) => this.#atMostOne(half))])
  }
}

/** The few values that a term allows for itself (under the key `undefined`) and for each of its required fields. */
type Tags = Map<string | undefined, ReadonlySet<Scalar>>

/** Leaves out the branches that a tag tells apart from all the others, as in a discriminated union. */
function overlapping(branches: readonly Term[]): Term[] {
  const tags = branches.map(tagsOf)
  return branches.filter((_, i) => tags.some((other, j) => i !== j && !areApart(tags[i] as Tags, other)))
}

function tagsOf(term: Term): Tags {
  const tags: Tags = new Map()
  const parts = partsOf(term)
  const required = new Set(parts.map((part) => part.kind === 'has' && part.name))
  for (const part of parts) {
    if (part.kind === 'values') tags.set(undefined, part.values)
    if (part.kind !== 'field' || !required.has(part.name)) continue
    for (const inner of partsOf(part.value)) if (inner.kind === 'values') tags.set(part.name, inner.values)
  }
  return tags
}

function areApart(a: Tags, b: Tags): boolean {
  for (const [name, values] of a) {
    const others = b.get(name)
    if (others && ![...values].some((value) => others.has(value))) return true
  }
  return false
}
