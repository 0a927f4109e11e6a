import type { Json } from '../../../contract/json.js'
import type { Language } from '../text/language.js'
import { Budget } from './budget.js'

/** In the order in which witnesses are sought. */
export const TYPES = ['string', 'number', 'boolean', 'null', 'object', 'array'] as const
export type JsonType = (typeof TYPES)[number]
export type Scalar = string | number | boolean | null
export type Side = 'min' | 'max'

const ALL_TYPES = 2 ** TYPES.length - 1

export function bitOf(type: JsonType): number {
  return 1 << TYPES.indexOf(type)
}

export function typeOf(value: Json): JsonType {
  if (value === null) return 'null'
  return Array.isArray(value) ? 'array' : (typeof value as JsonType)
}

/** A fact about values of one type. Like a JSON Schema keyword, it is true of every value of another type. */
export type Atom =
  /** On a number itself, or on the size of a string, object or array. */
  | { kind: 'bound'; type: JsonType; side: Side; limit: number; exclusive: boolean }
  | { kind: 'multiple'; type: 'number'; step: number }
  | { kind: 'matches'; type: 'string'; language: Language }
  | { kind: 'has'; type: 'object'; name: string }
  /** The field, if present, fits `value`. */
  | { kind: 'field'; type: 'object'; name: string; value: Term }
  /** Every field whose name fits `names` fits `value`. */
  | { kind: 'fields'; type: 'object'; names: Term; value: Term }
  /** The item, if present, fits `value`. */
  | { kind: 'item'; type: 'array'; index: number; value: Term }
  /** At least, or at most, `limit` of the items from index `from` on fit `value`. */
  | { kind: 'count'; type: 'array'; from: number; value: Term; side: Side; limit: number }
  | { kind: 'unique'; type: 'array' }

type Shape =
  | Atom
  | { kind: 'types' }
  | { kind: 'values'; values: ReadonlySet<Scalar> }
  | { kind: 'and'; parts: readonly Term[] }
  | { kind: 'atMostOne'; parts: readonly Term[] }
  | { kind: 'not'; inner: Term }
  /** Closes a cycle. */
  | { kind: 'ref'; target: Term }
  /** A schema in another document: nothing is known of it, except that it equals itself. */
  | { kind: 'remote'; uri: string }

export interface Summary {
  readonly id: number
  /** The types of which it may hold some values, and those of which it holds all, as bits. */
  readonly may: number
  readonly must: number
  /** It contains a `ref`. */
  readonly recursive: boolean
  opposite: Term | undefined
  /** Tells, without a set, whether the conjunction being built has it already. */
  mark: number
}

/** A set of JSON values: the normal form of every schema. Terms that are built alike are the same object. */
export type Term = Summary & Shape
export type TermOf<Kind extends Term['kind']> = Extract<Term, { kind: Kind }>

export class Terms {
  readonly budget = new Budget()
  /** Every `multipleOf` that was met. */
  readonly steps = new Set<number>()
  readonly #known = new Map<string, Term>()
  readonly #types: Term[] = []
  #count = 0
  #marks = 0
  readonly all = this.types(ALL_TYPES)
  readonly none = this.types(0)

  types(bits: number): Term {
    this.#types[bits] ??= this.#create({ kind: 'types' }, bits, bits, false)
    return this.#types[bits]
  }

  type(type: JsonType): Term {
    return this.types(bitOf(type))
  }

  not(term: Term): Term {
    if (term.opposite) return term.opposite
    const [may, must] = [ALL_TYPES & ~term.must, ALL_TYPES & ~term.may]
    const opposite =
      term.kind === 'types' ? this.types(may) : this.#create({ kind: 'not', inner: term }, may, must, term.recursive)
    opposite.opposite = term
    term.opposite = opposite
    return opposite
  }

  and(terms: readonly Term[]): Term {
    if (terms.length === 1) return terms[0] as Term
    const mark = ++this.#marks
    const parts: Term[] = []
    let may = ALL_TYPES
    let must = ALL_TYPES
    let recursive = false
    for (let index = 0; index < terms.length; index++) {
      const term = terms[index] as Term
      may &= term.may
      must &= term.must
      recursive ||= term.recursive
      if (term.kind === 'and') for (const part of term.parts) gather(part, parts, mark)
      else if (term !== this.all) gather(term, parts, mark)
    }
    this.budget.spend(parts.length + 1)
    if (may === must) return this.types(may)
    const isContradicted = (term: Term): boolean => term.opposite?.mark === mark
    if (terms.some(isContradicted) || parts.some(isContradicted)) return this.none
    if (parts.length === 1) return parts[0] as Term
    const key = `&${idsOf(parts.sort(byId))}`
    return this.#known.get(key) ?? this.#add(key, { kind: 'and', parts }, may, must, recursive)
  }

  or(terms: readonly Term[]): Term {
    if (terms.length === 1) return terms[0] as Term
    return this.not(this.and(terms.map((term) => this.not(term))))
  }

  without(term: Term, other: Term): Term {
    if (other === this.none) return term
    return term === other ? this.none : this.and([term, this.not(other)])
  }

  atMostOne(terms: readonly Term[]): Term {
    const parts = terms.filter((term) => term !== this.none).sort(byId)
    if (parts.length < 2) return this.all
    const key = `1${idsOf(parts)}`
    const recursive = parts.some((part) => part.recursive)
    return this.#known.get(key) ?? this.#add(key, { kind: 'atMostOne', parts }, ALL_TYPES, 0, recursive)
  }

  /** Exactly these values. Arrays and objects are spelt out, so that `values` only ever holds scalars. */
  values(values: readonly Json[]): Term {
    this.budget.spend(values.length)
    const scalars = new Set<Scalar>()
    const options: Term[] = []
    let may = 0
    for (const value of values) {
      if (typeof value === 'object' && value !== null) {
        options.push(this.#exactly(value))
      } else {
        scalars.add(value)
        may |= bitOf(typeOf(value))
      }
    }
    if (scalars.size > 0) {
      const key = `v${JSON.stringify([...scalars].sort(may === bitOf('string') ? undefined : byText))}`
      options.push(this.#known.get(key) ?? this.#add(key, { kind: 'values', values: scalars }, may, 0))
    }
    return this.or(options)
  }

  bound(type: JsonType, side: Side, limit: number, exclusive = false): Term {
    if (type !== 'number' && side === 'min' && limit <= 0) return this.all
    return this.#atom(`b${type}${side}${limit}${exclusive}`, { kind: 'bound', type, side, limit, exclusive })
  }

  multiple(step: number): Term {
    this.steps.add(step)
    return this.#atom(`m${step}`, { kind: 'multiple', type: 'number', step })
  }

  matches(language: Language): Term {
    return this.#atom(`l${language.name}`, { kind: 'matches', type: 'string', language })
  }

  has(name: string): Term {
    return this.#atom(`h${name}`, { kind: 'has', type: 'object', name })
  }

  field(name: string, value: Term): Term {
    if (value === this.all) return value
    return this.#atom(`f${value.id},${name}`, { kind: 'field', type: 'object', name, value })
  }

  fields(names: Term, value: Term): Term {
    if (value === this.all || names === this.none) return this.all
    return this.#atom(`F${value.id},${names.id}`, { kind: 'fields', type: 'object', names, value })
  }

  item(index: number, value: Term): Term {
    if (value === this.all) return value
    return this.#atom(`i${value.id},${index}`, { kind: 'item', type: 'array', index, value })
  }

  /** Every item from index `from` on fits `value`. */
  items(from: number, value: Term): Term {
    return this.count(from, this.not(value), 'max', 0)
  }

  count(from: number, value: Term, side: Side, limit: number): Term {
    if (side === 'min' ? limit <= 0 : value === this.none) return this.all
    return this.#atom(`c${value.id},${from}${side}${limit}`, { kind: 'count', type: 'array', from, value, side, limit })
  }

  unique(): Term {
    return this.#atom('u', { kind: 'unique', type: 'array' })
  }

  /** A new placeholder, whose `target` the caller sets. */
  ref(): TermOf<'ref'> {
    return this.#create({ kind: 'ref', target: this.none }, ALL_TYPES, 0, true) as TermOf<'ref'>
  }

  remote(uri: string): Term {
    return this.#known.get(`r${uri}`) ?? this.#add(`r${uri}`, { kind: 'remote', uri }, ALL_TYPES, 0)
  }

  #exactly(value: Json[] | { [name: string]: Json }): Term {
    const type = typeOf(value)
    const parts = Array.isArray(value)
      ? [this.bound(type, 'min', value.length), ...value.map((item, index) => this.item(index, this.values([item])))]
      : Object.entries(value).flatMap(([name, field]) => [this.has(name), this.field(name, this.values([field]))])
    return this.and([this.type(type), this.bound(type, 'max', Object.keys(value).length), ...parts])
  }

  #atom(key: string, atom: Atom): Term {
    const known = this.#known.get(key)
    if (known) return known
    const recursive = ('value' in atom && atom.value.recursive) || ('names' in atom && atom.names.recursive)
    return this.#add(key, atom, ALL_TYPES, ALL_TYPES & ~bitOf(atom.type), recursive)
  }

  #add(key: string, shape: Shape, may: number, must: number, recursive = false): Term {
    const term = this.#create(shape, may, must, recursive)
    this.#known.set(key, term)
    return term
  }

  #create(shape: Shape, may: number, must: number, recursive: boolean): Term {
    this.budget.spend(4)
    return { id: this.#count++, may, must, recursive, opposite: undefined, mark: 0, ...shape }
  }
}

function gather(term: Term, parts: Term[], mark: number): void {
  if (term.mark !== mark) parts.push(term)
  term.mark = mark
}

function byId(a: Term, b: Term): number {
  return a.id - b.id
}

function byText(a: Scalar, b: Scalar): number {
  return JSON.stringify(a) < JSON.stringify(b) ? -1 : 1
}

function idsOf(terms: readonly Term[]): string {
  return terms.map((term) => term.id).join()
}

export function partsOf(term: Term): readonly Term[] {
  return term.kind === 'and' ? term.parts : [term]
}
