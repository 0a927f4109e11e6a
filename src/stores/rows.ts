/** `integer` holds any safe integer, such as a time in ms since the epoch. A trailing `?` allows null. */
export type ColumnType = `${'text' | 'integer' | 'bytes'}${'' | '?'}`

export interface Index {
  readonly name: string
  readonly columns: readonly string[]
  /** Covers only the rows where this column is null, or only those where it is not. */
  readonly only?: { readonly column: string; readonly isNull: boolean }
}

/** A table, or a MongoDB collection. */
export interface Table<Row = Record<string, unknown>> {
  readonly name: string
  /** Absent for a table of the user's, whose name is used as given and whose values pass through as the driver has them. */
  readonly columns?: { readonly [Column in keyof Row]: ColumnType }
  readonly primaryKey: readonly (keyof Row & string)[]
  readonly indexes?: readonly Index[]
}

/** A table seen without the type of its rows. */
export interface AnyTable {
  readonly name: string
  readonly columns?: Readonly<Record<string, ColumnType>>
  readonly primaryKey: readonly string[]
  readonly indexes?: readonly Index[]
}

/** `not: null` means "is not null". No other comparison matches a null. */
export interface Comparison<T> {
  readonly in?: readonly T[]
  readonly notIn?: readonly T[]
  readonly not?: null
  readonly lt?: T
  readonly lte?: T
  readonly gt?: T
  readonly gte?: T
}

/** Every entry must hold. A plain object is a comparison; any other value is matched as it is, and null means "is null". */
export type Where<Row> = { readonly [Column in keyof Row]?: Row[Column] | Comparison<NonNullable<Row[Column]>> }

export interface Query<Row> {
  readonly where: Where<Row>
  /** Ascending. */
  readonly orderBy?: readonly (keyof Row & string)[]
  readonly limit?: number
  /**
   * Keeps other transactions from changing the rows found until this one ends. With `wait`, one of two rivals waits and
   * then sees the other's result, or fails as a conflict. With `skip`, rows that a rival has locked may be left out instead.
   */
  readonly lock?: 'wait' | 'skip'
}

export interface Change<Row> {
  readonly set?: Partial<Row>
  /** Adds to the stored number, atomically. */
  readonly add?: { readonly [Column in keyof Row]?: number }
}

/** The row operations from which the inbox, parking, leases and sagas are built. Each is atomic. */
export interface Rows {
  find<Row>(table: Table<Row>, query: Query<Row>): Promise<Row[]>
  count<Row>(table: Table<Row>, where: Where<Row>): Promise<number>
  /**
   * Inserts the rows whose primary key is free, and gives back those same objects, in order. The keys must differ from
   * each other. Of two transactions that insert one key, one waits for the other's outcome or fails as a conflict.
   */
  insert<Row>(table: Table<Row>, rows: readonly Row[]): Promise<Row[]>
  /** Inserts each row, or replaces the one with its primary key. The keys must differ from each other. */
  put<Row>(table: Table<Row>, rows: readonly Row[]): Promise<void>
  /** Gives the number of rows that matched. */
  update<Row>(table: Table<Row>, where: Where<Row>, change: Change<Row>): Promise<number>
  /** Gives the number of rows removed, at most `limit`. */
  remove<Row>(table: Table<Row>, where: Where<Row>, limit?: number): Promise<number>
}

export function isComparison(condition: unknown): condition is Comparison<unknown> {
  return typeof condition === 'object' && condition !== null && Object.getPrototypeOf(condition) === Object.prototype
}
