import type { Term } from '../logic/terms.js'
import { anotherValue } from './distinct.js'
import { type Fact, sizesOf } from './facts.js'
import { allOf, EMPTY, firstOf, found, type Outcome, tooLarge } from './outcome.js'
import type { Solver } from './solver.js'

const MAX_FIELDS = 20_000

/** Fields whose name fits `names` have a value that fits `value`: all of them in a rule, at least one in a demand. */
interface Family {
  readonly names: Term
  readonly value: Term
}

/** The fields that the object will have, each with what the demands ask of its value. */
type Present = ReadonlyMap<string, Term>

export function solveObject(solver: Solver, facts: readonly Fact[]): Outcome {
  return new ObjectProblem(solver, facts).solve()
}

class ObjectProblem {
  readonly #solver: Solver
  readonly #sizes: { min: number; max: number }
  readonly #named = new Map<string, Term[]>()
  readonly #required = new Map<string, Term>()
  readonly #rules: Family[] = []
  readonly #demands: Family[] = []

  constructor(solver: Solver, facts: readonly Fact[]) {
    const { terms } = solver
    this.#solver = solver
    this.#sizes = sizesOf(facts)
    for (const { atom, truth } of facts) {
      if (atom.kind === 'fields') {
        if (truth) this.#rules.push(atom)
        else this.#demands.push({ names: atom.names, value: terms.not(atom.value) })
      } else if (atom.kind === 'has' || atom.kind === 'field') {
        const values = this.#named.get(atom.name) ?? []
        this.#named.set(atom.name, values)
        if (atom.kind === 'field') values.push(truth ? atom.value : terms.not(atom.value))
        else if (!truth) values.push(terms.none)
        if ((atom.kind === 'has') === truth) this.#required.set(atom.name, terms.all)
      }
    }
  }

  solve(): Outcome {
    const { min, max } = this.#sizes
    if (min > max || this.#required.size > max) return EMPTY
    // The last facts are the newest, and the likeliest to be impossible.
    for (const name of [...this.#required.keys()].reverse()) if (this.#field(name).kind === 'empty') return EMPTY
    if (this.#demands.length > 1) {
      for (const demand of this.#demands) {
        if (this.#meet(demand, this.#required, () => found(null)).kind === 'empty') return EMPTY
      }
    }
    const meetFrom = (index: number, present: Present): Outcome => {
      const demand = this.#demands[index]
      return demand ? this.#meet(demand, present, (next) => meetFrom(index + 1, next)) : this.#complete(present)
    }
    return meetFrom(0, this.#required)
  }

  /** Tries each field that could meet the demand: every known name, and one new name of each kind. */
  #meet(demand: Family, present: Present, then: (present: Present) => Outcome): Outcome {
    const { terms } = this.#solver
    const known = [...new Set([...present.keys(), ...this.#named.keys()])]
    const using = (name: string): Outcome => {
      if (!this.#solver.holds(demand.names, name)) return EMPTY
      if (!present.has(name) && present.size >= this.#sizes.max) return EMPTY
      const asked = terms.and([present.get(name) ?? terms.all, demand.value])
      if (this.#field(name, asked).kind === 'empty') return EMPTY
      terms.budget.spend(present.size)
      return then(new Map(present).set(name, asked))
    }
    const families = [...this.#rules, ...this.#demands]
    const unknownNames = (): Term => terms.without(demand.names, terms.values(known))
    return firstOf(
      [() => firstOf(known, using), () => this.#newName(unknownNames(), demand.value, families, using)],
      run,
    )
  }

  /** Offers one name for each way of being in or out of the families. Names that are alike in that are all as good. */
  #newName(names: Term, value: Term, families: readonly Family[], use: (name: string) => Outcome): Outcome {
    const solver = this.#solver
    const { terms } = solver
    const name = solver.solve(terms.and([terms.type('string'), names]))
    if (name.kind === 'empty' || solver.solve(value).kind === 'empty') return EMPTY
    const [family, ...rest] = families
    if (!family) return name.kind === 'found' ? use(name.value as string) : name
    const inside = this.#rules.includes(family) ? terms.and([value, family.value]) : value
    return firstOf(
      [
        () => this.#newName(terms.without(names, family.names), value, rest, use),
        () => this.#newName(terms.and([names, family.names]), inside, rest, use),
      ],
      run,
    )
  }

  /** Adds optional fields until there are enough, and finds a value for each field. */
  #complete(present: Present): Outcome {
    const solver = this.#solver
    const { terms } = solver
    const { min } = this.#sizes
    const names = new Set(present.keys())
    let doubt: Outcome | undefined
    for (const name of this.#named.keys()) {
      if (names.size >= min) break
      const field = this.#field(name)
      if (field.kind === 'found') names.add(name)
      else if (field.kind === 'unknown') doubt = field
    }
    const isUsable = (name: unknown): boolean =>
      !names.has(name as string) && !this.#named.has(name as string) && this.#field(name as string).kind === 'found'
    let last: string | undefined
    while (names.size < min) {
      if (names.size >= MAX_FIELDS) return tooLarge(min, 'fields')
      last = last === undefined ? last : (anotherValue(last, names.size, isUsable) as string | undefined)
      if (last === undefined) {
        const unused = terms.not(terms.values([...names, ...this.#named.keys()]))
        const name = this.#newName(unused, terms.all, this.#rules, (candidate) =>
          allOf(
            [candidate],
            () => this.#field(candidate),
            () => found(candidate),
          ),
        )
        if (name.kind !== 'found') return doubt ?? name
        last = name.value as string
      }
      names.add(last)
    }
    const ordered = [...new Set([...this.#named.keys(), ...names])].filter((name) => names.has(name))
    return allOf(
      ordered,
      (name) => this.#field(name, present.get(name)),
      (values) => found(Object.fromEntries(values.map((value, index) => [ordered[index], value]))),
    )
  }

  #field(name: string, asked?: Term): Outcome {
    const solver = this.#solver
    solver.terms.budget.spend()
    const parts = [...(this.#named.get(name) ?? [])]
    if (asked && asked !== solver.terms.all) parts.push(asked)
    for (const rule of this.#rules) if (solver.holds(rule.names, name)) parts.push(rule.value)
    return solver.solveAt(name, solver.terms.and(parts))
  }
}

function run(attempt: () => Outcome): Outcome {
  return attempt()
}
