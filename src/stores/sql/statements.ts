import { type AnyTable, type Change, type Comparison, isComparison, type Query, type Where } from '../rows.js'

/** What differs between SQL databases in the statements below. */
export interface SqlDialect {
  /** The placeholder for the n-th parameter, counting from 1. */
  placeholder(n: number): string
  /** A test that `column` is among `values`, with one parameter, so that the text does not vary with their number. */
  among(column: string, values: readonly unknown[], bind: Bind): string
  /** What follows `LIMIT`. By default it is a parameter. */
  limit?(count: number): string
  /** For a planner that needs the help: a test that a row has one of these keys. */
  amongKeys?(table: AnyTable, keys: Keys, bind: Bind): string
  lock(mode: 'wait' | 'skip'): string
  /** A table's quoted name. */
  tableName(table: AnyTable): string
}

/** The first columns of a primary key: each has a value in `prefix`, except the last, which is among `values`. */
export interface Keys {
  readonly columns: readonly string[]
  readonly prefix: readonly unknown[]
  readonly values: readonly unknown[]
}

export interface Statement {
  readonly text: string
  readonly values: unknown[]
}

type AnyRow = Record<string, unknown>
export type Bind = (value: unknown) => string

const OPERATORS = { lt: '<', lte: '<=', gt: '>', gte: '>=' } as const

export function quote(name: string): string {
  return `"${name.includes('"') ? name.replaceAll('"', '""') : name}"`
}

export function quoteAll(names: readonly string[]): string {
  return names.map(quote).join(', ')
}

/** The clause that makes an insert replace the row with the same primary key. */
export function replacing(table: AnyTable, columns: readonly string[]): string {
  const rest = columns.filter((column) => !table.primaryKey.includes(column)).map(quote)
  const action =
    rest.length > 0 ? `UPDATE SET ${rest.map((name) => `${name} = excluded.${name}`).join(', ')}` : 'NOTHING'
  return `ON CONFLICT (${quoteAll(table.primaryKey)}) DO ${action}`
}

/** The keys that `where` lists, if it fixes the first columns of one of our primary keys. */
function keysIn(table: AnyTable, where: Where<AnyRow>): Keys | undefined {
  const conditions = table.primaryKey.map((name) => where[name] ?? {})
  const fixed = conditions.findIndex(isComparison)
  const { in: values = [], ...rest } = (conditions[fixed] ?? {}) as Comparison<unknown>
  if (!table.columns || fixed < 1 || values.length === 0 || Object.keys(rest).length > 0) return undefined
  return { columns: table.primaryKey.slice(0, fixed + 1), prefix: conditions.slice(0, fixed), values }
}

/** Builds the row operations that SQL databases share. Names are always quoted, and values always bound. */
export class Statements {
  readonly #dialect: SqlDialect

  constructor(dialect: SqlDialect) {
    this.#dialect = dialect
  }

  find(table: AnyTable, { where, orderBy, limit, lock }: Query<AnyRow>): Statement {
    return this.#build((bind) => {
      let text = `SELECT * ${this.#from(table, where, bind)}`
      if (orderBy) text += ` ORDER BY ${quoteAll(orderBy)}`
      if (limit !== undefined) text += ` LIMIT ${this.#dialect.limit?.(limit) ?? bind(limit)}`
      return lock ? `${text} ${this.#dialect.lock(lock)}` : text
    })
  }

  count(table: AnyTable, where: Where<AnyRow>): Statement {
    return this.#build((bind) => `SELECT count(*) AS count ${this.#from(table, where, bind)}`)
  }

  update(table: AnyTable, where: Where<AnyRow>, { set = {}, add = {} }: Change<AnyRow>): Statement {
    return this.#build((bind) => {
      const changes = [
        ...Object.entries(set).map(([name, value]) => `${quote(name)} = ${bind(value)}`),
        ...Object.entries(add).map(([name, value]) => `${quote(name)} = ${quote(name)} + ${bind(value)}`),
      ]
      return `UPDATE ${this.#dialect.tableName(table)} SET ${changes.join(', ')} WHERE ${this.#where(table, where, bind)}`
    })
  }

  remove(table: AnyTable, where: Where<AnyRow>, limit: number | undefined): Statement {
    return this.#build((bind) => {
      const from = this.#from(table, where, bind)
      if (limit === undefined) return `DELETE ${from}`
      const key = quoteAll(table.primaryKey)
      const chosen = `SELECT ${key} ${from} LIMIT ${bind(limit)} ${this.#dialect.lock('skip')}`
      // A plain subquery may be run again for each row, and would then choose more than the limit.
      const among = `(${key}) IN (SELECT * FROM chosen)`
      return `WITH chosen AS MATERIALIZED (${chosen}) DELETE FROM ${this.#dialect.tableName(table)} WHERE ${among}`
    })
  }

  #build(write: (bind: Bind) => string): Statement {
    const values: unknown[] = []
    return { text: write((value) => this.#dialect.placeholder(values.push(value))), values }
  }

  #from(table: AnyTable, where: Where<AnyRow>, bind: Bind): string {
    return `FROM ${this.#dialect.tableName(table)} WHERE ${this.#where(table, where, bind)}`
  }

  #where(table: AnyTable, where: Where<AnyRow>, bind: Bind): string {
    const keys = this.#dialect.amongKeys && keysIn(table, where)
    const tests = keys && this.#dialect.amongKeys ? [this.#dialect.amongKeys(table, keys, bind)] : []
    for (const name of Object.keys(where)) {
      if (keys?.columns.includes(name)) continue
      const condition = where[name]
      const column = quote(name)
      if (condition === null) tests.push(`${column} IS NULL`)
      else if (!isComparison(condition)) tests.push(`${column} = ${bind(condition)}`)
      else
        for (const [operator, operand] of Object.entries(condition))
          tests.push(this.#compare(column, operator, operand, bind))
    }
    return tests.join(' AND ') || 'TRUE'
  }

  #compare(column: string, operator: string, operand: unknown[], bind: Bind): string {
    if (operator === 'not') return `${column} IS NOT NULL`
    if (operator === 'in') return this.#dialect.among(column, operand, bind)
    if (operator === 'notIn') return `${column} IS NOT NULL AND NOT (${this.#dialect.among(column, operand, bind)})`
    return `${column} ${OPERATORS[operator as keyof typeof OPERATORS]} ${bind(operand)}`
  }
}
