import type { Document, Timestamp } from 'mongodb'
import { EventsealError } from '../../contract/errors.js'
import { type AnyTable, isComparison, type Where } from '../rows.js'
import { outbox } from '../tables.js'

type AnyRow = Record<string, unknown>

/**
 * An outbox position is stored as the timestamp that the server gives a document as it inserts it. Those are unique and
 * only grow, with no counter for all writers to fight over. As a number, the seconds since 2025 come above 22 bits of
 * the count within the second, which fits a safe integer until 2093.
 */
const EPOCH_SECONDS = Date.UTC(2025, 0, 1) / 1000
export const POSITIONS_A_SECOND = 2 ** 22

function positionOf({ t, i }: Timestamp): number {
  return (t - EPOCH_SECONDS) * POSITIONS_A_SECOND + i
}

/** Turns rows and conditions into documents and filters, and back. */
export class Documents {
  readonly #Timestamp: typeof Timestamp

  constructor(timestamp: typeof Timestamp) {
    this.#Timestamp = timestamp
  }

  /** The server replaces this with the next timestamp. */
  nextPosition(): Timestamp {
    return new this.#Timestamp({ t: 0, i: 0 })
  }

  after({ t, i }: Timestamp): Timestamp {
    return new this.#Timestamp({ t, i: i + 1 })
  }

  timestampOf(position: number): Timestamp {
    const seconds = Math.floor(position / POSITIONS_A_SECOND)
    return new this.#Timestamp({ t: EPOCH_SECONDS + seconds, i: position - seconds * POSITIONS_A_SECOND })
  }

  /** The named fields of a row, as they are stored. */
  fields(table: AnyTable, row: AnyRow, names: readonly string[] = Object.keys(row)): Document {
    return Object.fromEntries(names.map((name) => [name, this.#value(table, name, row[name] ?? null)]))
  }

  row(table: AnyTable, document: Document): AnyRow {
    if (!table.columns) return document
    const row: AnyRow = {}
    for (const name in table.columns) row[name] = document[name] ?? null
    if (table.name === outbox.name) row.position = positionOf(document.position)
    return row
  }

  /** Every value goes under an operator, so that none can be taken for one. */
  filter(table: AnyTable, where: Where<AnyRow>): Document {
    const tests = Object.entries(where).flatMap(([name, condition]) => {
      if (!isComparison(condition)) return { [name]: { $eq: this.#value(table, name, condition) } }
      return Object.entries(condition).map(([operator, operand]) => ({
        [name]: this.#compare(table, name, operator, operand),
      }))
    })
    return tests.length > 0 ? { $and: tests } : {}
  }

  /** Matches the rows with these rows' primary keys, and any other whose key mixes their parts. */
  amongKeys(table: AnyTable, rows: readonly AnyRow[]): Document {
    const parts = table.primaryKey.map((name) => [name, { in: [...new Set(rows.map((row) => row[name]))] }])
    return this.filter(table, Object.fromEntries(parts))
  }

  #compare(table: AnyTable, name: string, operator: string, operand: unknown): Document {
    if (operator === 'not') return notNull(table, name)
    if (operator === 'in' || operator === 'notIn') {
      const values = (operand as unknown[]).map((value) => this.#value(table, name, value))
      return operator === 'in' ? { $in: values.filter((value) => value !== null) } : { $nin: [...values, null] }
    }
    // MongoDB uses a partial index only for a query that spells out the index's own filter.
    const isIndexed = operator.startsWith('l') && table.columns?.[name]?.endsWith('?')
    const bound = { ...(isIndexed && notNull(table, name)), [`$${operator}`]: this.#value(table, name, operand) }
    if (/^[lg]te?$/.test(operator)) return bound
    throw new EventsealError('QUERY_INVALID', `${table.name}: "${name}" cannot be matched with a plain object.`)
  }

  #value(table: AnyTable, name: string, value: unknown): unknown {
    return table.name === outbox.name && name === 'position' ? this.timestampOf(value as number) : value
  }
}

/** A partial index cannot be declared with `$ne`, so where the type is known this is the range of all its values. */
export function notNull(table: AnyTable, name: string): Document {
  const type = table.columns?.[name]
  if (type === 'integer?') return { $gte: Number.MIN_SAFE_INTEGER }
  return type === 'text?' ? { $gte: '' } : { $ne: null }
}
