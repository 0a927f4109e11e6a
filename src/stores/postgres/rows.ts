import { keyOf } from '../key-of.js'
import type { AnyTable, Change, Query, Rows, Table, Where } from '../rows.js'
import { quoteAll, replacing, Statements } from '../sql/statements.js'
import type { Schema } from './schema.js'
import type { Session, Sql } from './session.js'

type AnyRow = Record<string, unknown>

const ARRAY_TYPES: Readonly<Record<string, string>> = { text: 'text[]', integer: 'bigint[]', bytes: 'bytea[]' }

/**
 * Makes the next statement read in index order whatever the statistics say. A queue's are always stale, and one wrong
 * guess reads or sorts the whole table for each batch. The settings end with the transaction.
 */
export const BY_INDEX: Sql = {
  text: `SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
    set_config('enable_sort', 'off', true), set_config('enable_hashjoin', 'off', true),
    set_config('enable_mergejoin', 'off', true), set_config('jit', 'off', true)`,
}

export class PostgresRows implements Rows {
  readonly #schema: Schema
  readonly #statements: Statements
  readonly #run: Session
  readonly #standsAlone: boolean

  constructor(schema: Schema, run: Session, standsAlone: boolean) {
    this.#schema = schema
    this.#statements = new Statements(schema)
    this.#run = run
    this.#standsAlone = standsAlone
  }

  async find<Row>(table: Table<Row>, query: Query<Row>): Promise<Row[]> {
    const statement = this.#statements.find(table, query as Query<AnyRow>)
    const { rows } = await (query.limit === undefined ? this.#run(statement) : this.#runByIndex(table, statement))
    const columns: AnyTable['columns'] = table.columns
    for (const [name, type] of Object.entries(columns ?? {})) {
      if (!type.startsWith('integer')) continue
      for (const row of rows) if (row[name] !== null) row[name] = Number(row[name])
    }
    return rows as Row[]
  }

  async count<Row>(table: Table<Row>, where: Where<Row>): Promise<number> {
    const { rows } = await this.#runByIndex(table, this.#statements.count(table, where))
    return Number(rows[0]?.count)
  }

  async insert<Row>(table: Table<Row>, rows: readonly Row[]): Promise<Row[]> {
    const key = quoteAll(table.primaryKey)
    const ifFree = `ON CONFLICT (${key}) DO NOTHING`
    if (rows.length < 2 || !table.columns) {
      const inserted: Row[] = []
      for (const row of rows) {
        if ((await this.#run(this.#insertOne(table, row as AnyRow, () => ifFree))).rowCount) inserted.push(row)
      }
      return inserted
    }
    const inserted = await this.#run(this.#insertMany(table, rows as AnyRow[], `${ifFree} RETURNING ${key}`))
    if (inserted.rows.length === rows.length) return [...rows]
    const keys = new Set(inserted.rows.map((row) => keyOf(table, row)))
    return rows.filter((row) => keys.delete(keyOf(table, row as AnyRow)))
  }

  async put<Row>(table: Table<Row>, rows: readonly Row[]): Promise<void> {
    if (rows.length > 1 && table.columns) {
      await this.#run(this.#insertMany(table, rows as AnyRow[], replacing(table, Object.keys(table.columns))))
      return
    }
    for (const row of rows) await this.#run(this.#insertOne(table, row as AnyRow, (names) => replacing(table, names)))
  }

  async update<Row>(table: Table<Row>, where: Where<Row>, change: Change<Row>): Promise<number> {
    return (await this.#run(this.#statements.update(table, where, change as Change<AnyRow>))).rowCount ?? 0
  }

  async remove<Row>(table: Table<Row>, where: Where<Row>, limit?: number): Promise<number> {
    const statement = this.#statements.remove(table, where, limit)
    // Only clean-up gives a limit, and no statement of the user's shares its transactions.
    const settings = table.columns && limit !== undefined ? [BY_INDEX] : []
    return (await this.#run(...settings, statement)).rowCount ?? 0
  }

  /** Not inside a transaction, where the settings would reach the user's statements too. */
  #runByIndex(table: AnyTable, statement: Sql): ReturnType<Session> {
    return this.#standsAlone && table.columns ? this.#run(BY_INDEX, statement) : this.#run(statement)
  }

  #insertOne(table: AnyTable, row: AnyRow, onConflict: (names: string[]) => string): Sql {
    const names = Object.keys(table.columns ?? row)
    const places = names.map((_, index) => `$${index + 1}`).join(', ')
    return {
      text: `INSERT INTO ${this.#schema.tableName(table)} (${quoteAll(names)}) VALUES (${places}) ${onConflict(names)}`,
      values: names.map((name) => row[name]),
    }
  }

  /** One array for each column. Rows go in key order, so that two overlapping batches cannot deadlock. */
  #insertMany(table: AnyTable, rows: readonly AnyRow[], onConflict: string): Sql {
    const columns = Object.entries(table.columns ?? {})
    const names = quoteAll(columns.map(([name]) => name))
    const arrays = columns.map(([, type], index) => {
      const array = `$${index + 1}::${ARRAY_TYPES[type.replace('?', '')]}`
      return type.startsWith('text') ? `${array} COLLATE "C"` : array
    })
    return {
      text: `INSERT INTO ${this.#schema.tableName(table)} (${names})
        SELECT * FROM unnest(${arrays.join(', ')}) AS given (${names}) ORDER BY ${quoteAll(table.primaryKey)} ${onConflict}`,
      values: columns.map(([name]) => rows.map((row) => row[name])),
    }
  }
}
