import { createHash } from 'node:crypto'
import type { SchemaObject } from '../../contract/json.js'
import { compilePattern } from '../../contract/values.js'
import { type Expression, parsePattern } from './text/expression.js'
import { readableIn } from './text/find-word.js'
import { FORMAT_EXAMPLES } from './text/formats.js'

/** Random choices that follow from a seed. */
export class Dice {
  readonly #seed: number
  #rolls = 0

  constructor(seed: number) {
    this.#seed = seed
  }

  hex(): string {
    return createHash('sha256')
      .update(`${this.#seed} ${this.#rolls++}`)
      .digest('hex')
  }

  integer(min: number, max: number): number {
    return min + (Number.parseInt(this.hex().slice(0, 12), 16) % (max - min + 1))
  }

  chance(odds: number): boolean {
    return this.integer(0, 99) < odds * 100
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.integer(0, items.length - 1)] as Item
  }

  shuffled<Item>(items: readonly Item[]): Item[] {
    const ranked = items.map((item) => ({ item, rank: this.integer(0, 2 ** 30) }))
    return ranked.sort((a, b) => a.rank - b.rank).map(({ item }) => item)
  }
}

const WORDS = ['amber', 'birch', 'cedar', 'delta', 'ember', 'fjord', 'grove', 'harbor', 'iris', 'juniper']
const YEAR_IN_SECONDS = 365 * 86_400

function instant(dice: Dice): string {
  return new Date(Date.UTC(2024, 0, 1, 0, 0, dice.integer(0, YEAR_IN_SECONDS))).toISOString().replace('.000', '')
}

const address = (dice: Dice): string => `https://example.com/${dice.pick(WORDS)}/${dice.integer(1, 9999)}`

const BY_FORMAT = new Map<unknown, (dice: Dice) => string>([
  ['uuid', (dice) => dice.hex().replace(/^(.{8})(.{4})(.{3})(.{3})(.{12}).*/, '$1-$2-4$3-8$4-$5')],
  ['date-time', instant],
  ['date', (dice) => instant(dice).slice(0, 10)],
  ['time', (dice) => instant(dice).slice(11)],
  ['email', (dice) => `${dice.pick(WORDS)}${dice.integer(1, 999)}@example.com`],
  ['uri', address],
  ['url', address],
  ['hostname', (dice) => `${dice.pick(WORDS)}.example.com`],
  ['ipv4', (dice) => `192.0.2.${dice.integer(1, 254)}`],
])

/** A string that is likely to fit the keywords, for a field of this name. */
export function plausibleString(dice: Dice, keywords: SchemaObject, name: string): string {
  const { format, pattern, minLength = 0, maxLength } = keywords as Record<string, never>
  const formatted = BY_FORMAT.get(format)?.(dice) ?? FORMAT_EXAMPLES[format ?? '']?.[0]
  if (formatted !== undefined) return formatted
  if (pattern !== undefined) return spell(dice, parsePattern(compilePattern(pattern), 'lower').expression)
  const isId = /(^id|_id|Id|ID)$/.test(name)
  const text = isId ? `${name.replace(/_?id$/i, '') || 'id'}-${dice.hex().slice(0, 8)}` : dice.pick(WORDS)
  return text.padEnd(minLength, dice.hex()).slice(-(maxLength ?? 0))
}

function spell(dice: Dice, expression: Expression): string {
  switch (expression.kind) {
    case 'character':
      return expression.set.isEmpty ? '' : String.fromCodePoint(dice.pick(readableIn(expression.set).slice(0, 36)))
    case 'sequence':
      return expression.parts.map((part) => spell(dice, part)).join('')
    case 'choice':
      return expression.parts.length === 0 ? '' : spell(dice, dice.pick(expression.parts))
    case 'repeat': {
      const { body, min, max } = expression
      const extra = body.kind === 'character' ? 6 : 1
      const rounds = expression.shortest > 10_000 ? 0 : dice.integer(min, Math.min(max, min + extra))
      return Array.from({ length: rounds }, () => spell(dice, body)).join('')
    }
    case 'look':
      return ''
  }
}

/** A number that is likely to fit the keywords, some steps above one that does. */
export function plausibleNumber(dice: Dice, keywords: SchemaObject, valid: number): number {
  const { type, multipleOf, maximum, exclusiveMaximum } = keywords as Record<string, number | undefined>
  const step = multipleOf ?? ([type].flat().includes('number' as never) ? 0.25 : 1)
  const room =
    Math.min(maximum ?? valid + 100 * Math.max(1, step), exclusiveMaximum ?? Number.POSITIVE_INFINITY) - valid
  const steps = dice.integer(0, Math.max(0, Math.min(10_000, Math.floor(room / step))))
  return Number((valid + steps * step).toPrecision(12))
}
