import type { Table, Where } from '../../stores/rows.js'
import type { Store } from '../../stores/store.js'
import { checkKnown, invalidOption } from '../../support/settings.js'

export type Key = string | number

/** A table or collection of the user's. */
export interface TableOptions {
  /** On PostgreSQL it may be `schema.table`. */
  readonly table: string
  /** The column that identifies a record: the primary key, `_id`, or another with a unique index. */
  readonly key: string
  /** Turns a key, as sagas and messages carry it, into what the driver wants: `(id) => new ObjectId(id)`. */
  toKey?(key: Key): unknown
}

export type Fields = Record<string, unknown>

export interface UserTable extends Table<Fields> {
  /** Matches one record. */
  where(key: Key): Where<Fields>
}

/** `columns` are further options that name a column, and `others` the rest that the part takes. */
export function userTable<Tx>(
  part: string,
  store: Store<Tx>,
  options: TableOptions,
  columns: readonly string[],
  others: readonly string[],
): UserTable {
  if (typeof store?.rows !== 'function') throw invalidOption(`${part} takes the service's store, and then its options`)
  const names = ['table', 'key', ...columns]
  checkKnown(part, options, [...names, 'toKey', ...others])
  for (const name of names) {
    const value: unknown = Reflect.get(options, name)
    if (typeof value !== 'string' || value === '') throw invalidOption(`${part} needs a name for its option ${name}`)
  }
  return {
    name: options.table,
    primaryKey: [options.key],
    where(key) {
      // Any other value could be taken for a comparison, and match many records.
      if (typeof key !== 'string' && !Number.isFinite(key))
        throw invalidOption(`A key of ${options.table} must be a string or a number`)
      return { [options.key]: options.toKey ? options.toKey(key) : key }
    },
  }
}
