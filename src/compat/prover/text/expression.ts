import { createRequire } from 'node:module'
import type { CharSet, Concatenation, Element, NoParent } from 'refa'

export const MAX_CODE_POINT = 0x10ffff

let loaded: typeof import('refa') | undefined

/** Loaded on first use: most comparisons never open a pattern. */
export function refa(): typeof import('refa') {
  loaded ??= createRequire(import.meta.url)('refa') as typeof import('refa')
  return loaded
}

type Shape =
  | { kind: 'character'; set: CharSet }
  | { kind: 'sequence'; parts: readonly Expression[] }
  | { kind: 'choice'; parts: readonly Expression[] }
  | { kind: 'repeat'; body: Expression; min: number; max: number }
  | { kind: 'look'; body: Expression; behind: boolean; negate: boolean }

/** A regular expression. `shortest` is a lower bound on the length of a match. */
export type Expression = Shape & { readonly id: number; readonly shortest: number }
export type Look = Extract<Expression, { kind: 'look' }>

/** An expression that whole strings are matched against. Without `unicode` it reads UTF-16 units. */
export interface Pattern {
  readonly expression: Expression
  readonly unicode: boolean
  /** It stands for a pattern with a back-reference, and matches more strings than that does, or fewer. */
  readonly approximate: boolean
}

/** Which side to err on, where a set of strings cannot be written exactly. */
export type Estimate = 'upper' | 'lower'

let count = 0

function make(shape: Shape, shortest: number): Expression {
  return { id: count++, shortest, ...shape }
}

function character(set: CharSet): Expression {
  return make({ kind: 'character', set: set.resize(MAX_CODE_POINT) }, 1)
}

function sequence(parts: readonly Expression[]): Expression {
  const shortest = parts.reduce((sum, part) => sum + part.shortest, 0)
  return parts.length === 1 ? (parts[0] as Expression) : make({ kind: 'sequence', parts }, shortest)
}

function choice(parts: readonly Expression[]): Expression {
  const shortest = parts.reduce((least, part) => Math.min(least, part.shortest), Number.MAX_SAFE_INTEGER)
  return parts.length === 1 ? (parts[0] as Expression) : make({ kind: 'choice', parts }, shortest)
}

function anyCharacter(): Expression {
  return character(refa().CharSet.all(MAX_CODE_POINT))
}

export function anyText(): Expression {
  return make({ kind: 'repeat', body: anyCharacter(), min: 0, max: Number.POSITIVE_INFINITY }, 0)
}

/** Matches the start of each string in which `regex` finds a match. */
export function parsePattern(regex: RegExp, estimate: Estimate): Pattern {
  const parser = refa().JS.Parser.fromLiteral(regex)
  const { expression } = parser.parse({ backreferences: 'unknown', maxBackreferenceWords: 0, maxNodes: 100_000 })
  let approximate = false

  const options = (alternatives: readonly NoParent<Concatenation>[], widen: boolean): Expression =>
    choice(alternatives.map(({ elements }) => sequence(elements.map((element) => convert(element, widen)))))
  const convert = (element: NoParent<Element>, widen: boolean): Expression => {
    switch (element.type) {
      case 'CharacterClass':
        return character(element.characters)
      case 'Alternation':
        return options(element.alternatives, widen)
      case 'Quantifier': {
        const body = options(element.alternatives, widen)
        return make({ kind: 'repeat', body, min: element.min, max: element.max }, body.shortest * element.min)
      }
      case 'Assertion': {
        const body = options(element.alternatives, widen !== element.negate)
        return make({ kind: 'look', body, behind: element.kind === 'behind', negate: element.negate }, 0)
      }
      case 'Unknown':
        approximate = true
        return widen ? anyText() : choice([])
    }
  }

  const anywhere = expression.alternatives.map((alternative) => {
    const converted = options([alternative], estimate === 'upper')
    return isStartAnchor(alternative.elements[0]) ? converted : sequence([anyText(), converted])
  })
  return { expression: choice(anywhere), unicode: regex.unicode, approximate }
}

/** refa writes `^` as `(?<![^])`. */
function isStartAnchor(element: NoParent<Element> | undefined): boolean {
  if (element?.type !== 'Assertion' || element.kind !== 'behind' || !element.negate) return false
  return element.alternatives.some(
    ({ elements: [only, other] }) => !other && only?.type === 'CharacterClass' && only.characters.isAll,
  )
}

/** Matches these strings and no others. */
export function anyOfWords(words: readonly string[]): Pattern {
  const { CharSet, Words } = refa()
  const end = make({ kind: 'look', body: anyCharacter(), behind: false, negate: true }, 0)
  const spell = (word: string): Expression[] =>
    Words.fromStringToUnicode(word).map((point) => character(CharSet.fromCharacter(MAX_CODE_POINT, point)))
  const expression = choice([...new Set(words)].map((word) => sequence([...spell(word), end])))
  return { expression, unicode: true, approximate: false }
}
