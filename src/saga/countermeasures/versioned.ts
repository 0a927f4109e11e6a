import type { Store } from '../../stores/store.js'
import { invalidOption } from '../../support/settings.js'
import { Refusal } from '../definition/refusal.js'
import { type Fields, type Key, type TableOptions, userTable } from './user-table.js'

export interface VersionedOptions extends TableOptions {
  /** The column that every writer raises, such as Mongoose's `__v`. */
  readonly version: string
}

/** A record, and the version to give back when writing it. A record that has no version yet gives null. */
export interface Reading<Row> {
  readonly key: Key
  readonly version: number | null
  readonly record: Row
}

type Read = Pick<Reading<unknown>, 'key' | 'version'>

/** Records that are written only if they are still as they were read. */
export interface Versioned<Row, Tx> {
  /** @throws {Refusal} `NoSuchRecord`. */
  read(tx: Tx, key: Key): Promise<Reading<Row>>
  /** Writes and raises the version, atomically. False, with nothing changed, if the record has changed or gone. */
  tryWrite(tx: Tx, read: Read, changes: Partial<Row>): Promise<boolean>
  /** @throws {Refusal} `Stale`, which compensates a saga, where `tryWrite` gives false. */
  write(tx: Tx, read: Read, changes: Partial<Row>): Promise<void>
}

/** The reread value, on a table of your own. */
export function versioned<Row extends object = Fields, Tx = unknown>(
  store: Store<Tx>,
  options: VersionedOptions,
): Versioned<Row, Tx> {
  const table = userTable('versioned', store, options, ['version'], [])
  const column = options.version

  const tryWrite = async (tx: Tx, { key, version }: Read, changes: Partial<Row>): Promise<boolean> => {
    if (version !== null && !Number.isSafeInteger(version))
      throw invalidOption(`A version of ${table.name} must be a whole number, as read() gave it`)
    const given = Object.entries(changes).filter(([name, value]) => value !== undefined && name !== options.key)
    const set = { ...Object.fromEntries(given), [column]: (version ?? 0) + 1 }
    return (await store.rows(tx).update(table, { ...table.where(key), [column]: version }, { set })) > 0
  }

  return {
    async read(tx, key) {
      const [record] = await store.rows(tx).find(table, { where: table.where(key) })
      if (!record) throw new Refusal('NoSuchRecord', { table: table.name, key })
      const version = record[column] ?? null
      return { key, version: version === null ? null : Number(version), record: record as Row }
    },
    tryWrite,
    async write(tx, read, changes) {
      if (!(await tryWrite(tx, read, changes))) throw new Refusal('Stale', { table: table.name, key: read.key })
    },
  }
}
