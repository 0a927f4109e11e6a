import type { Json } from '../../../contract/json.js'
import { isMultipleOf, valueKey } from '../../../contract/values.js'
import { type Budget, GaveUp } from './budget.js'
import { type Atom, bitOf, type Scalar, type Term, typeOf } from './terms.js'

type JsonObject = { [name: string]: Json }

/** Whether the value is in the term's set. */
export function holds(term: Term, value: Json, budget: Budget): boolean {
  const bit = bitOf(typeOf(value))
  const test = (part: Term): boolean => {
    if (part.must & bit) return true
    if (!(part.may & bit)) return false
    budget.spend()
    switch (part.kind) {
      case 'types':
        return false
      case 'values':
        return part.values.has(value as Scalar)
      case 'and':
        return part.parts.every(test)
      case 'atMostOne':
        return part.parts.filter(test).length < 2
      case 'not':
        return !test(part.inner)
      case 'ref':
        return test(part.target)
      case 'remote':
        throw new GaveUp(remoteReason(part.uri))
      default:
        return atomHolds(part, value, budget)
    }
  }
  return test(term)
}

export function remoteReason(uri: string): string {
  return `the reference to ${uri} leads outside the schema`
}

/** The value is of the atom's type. */
function atomHolds(atom: Atom, value: Json, budget: Budget): boolean {
  const [object, items] = [value as JsonObject, value as Json[]]
  switch (atom.kind) {
    case 'bound': {
      const size = measure(value)
      if (size === atom.limit) return !atom.exclusive
      return atom.side === 'min' ? size > atom.limit : size < atom.limit
    }
    case 'multiple':
      return isMultipleOf(value as number, atom.step)
    case 'matches':
      return atom.language.test(value as string)
    case 'has':
      return Object.hasOwn(object, atom.name)
    case 'field':
      return !Object.hasOwn(object, atom.name) || holds(atom.value, object[atom.name] as Json, budget)
    case 'fields':
      return Object.entries(object).every(
        ([name, field]) => !holds(atom.names, name, budget) || holds(atom.value, field, budget),
      )
    case 'item':
      return atom.index >= items.length || holds(atom.value, items[atom.index] as Json, budget)
    case 'count': {
      budget.spend(items.length >> 4)
      let [count, fits] = [0, false]
      for (let index = atom.from; index < items.length; index++) {
        // Long witnesses are one item many times.
        const repeated = index > atom.from && items[index] === items[index - 1]
        if (!repeated) fits = holds(atom.value, items[index] as Json, budget)
        if (fits) count++
      }
      return atom.side === 'min' ? count >= atom.limit : count <= atom.limit
    }
    case 'unique':
      budget.spend(items.length)
      return new Set(items.map(valueKey)).size === items.length
  }
}

/** What a bound limits: a number itself, a string's code points, an array's items or an object's fields. */
function measure(value: Json): number {
  if (typeof value === 'number') return value
  if (typeof value === 'string') return value.length - (value.match(/[\ud800-\udbff][\udc00-\udfff]/g)?.length ?? 0)
  return Array.isArray(value) ? value.length : Object.keys(value as JsonObject).length
}
