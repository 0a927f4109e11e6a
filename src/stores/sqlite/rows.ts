import type { AnyTable, Rows, Table } from '../rows.js'
import type { DdlDialect } from '../sql/ddl.js'
import { quote, quoteAll, replacing, type SqlDialect, Statements } from '../sql/statements.js'
import { held, outbox } from '../tables.js'
import type { Connection } from './connection.js'

export const sqliteDialect: SqlDialect & DdlDialect = {
  placeholder: () => '?',
  among: (column, values, bind) => `${column} IN (SELECT value FROM json_each(${bind(JSON.stringify(values))}))`,
  // SQLite plans a statement again each time that its limit is bound.
  limit: (count) => String(Number(count)),
  // A transaction holds the whole file's write lock.
  lock: () => '',
  tableName: (table) => quote(table.name),
  types: { text: 'TEXT', integer: 'INTEGER', bytes: 'BLOB' },
  position: 'INTEGER PRIMARY KEY AUTOINCREMENT',
  tableOptions: ({ name }) => (name === outbox.name || name === held.name ? '' : ' WITHOUT ROWID'),
}

const statements = new Statements(sqliteDialect)

/** Runs a piece of work on a connection: at once inside a transaction, or else when its turn comes. */
export type Access = <Result>(kind: 'read' | 'write', work: (connection: Connection) => Result) => Promise<Result>

function writeSql(table: AnyTable, columns: readonly string[], replace: boolean): string {
  const conflict = replace ? replacing(table, columns) : `ON CONFLICT (${quoteAll(table.primaryKey)}) DO NOTHING`
  return `INSERT INTO ${quote(table.name)} (${quoteAll(columns)}) VALUES (${columns.map(() => '?')}) ${conflict}`
}

/** For tables whose columns are known: the text that inserts a row, and the text that replaces one. */
const writeTexts = new WeakMap<object, string[]>()

/** Writes each row, and gives those that changed the table. */
function writeEach<Row>(connection: Connection, table: Table<Row>, rows: readonly Row[], replace: boolean): Row[] {
  if (rows.length === 0) return []
  const columns = Object.keys(table.columns ?? rows[0] ?? {}) as (keyof Row & string)[]
  const texts = writeTexts.get(table) ?? []
  if (table.columns) writeTexts.set(table, texts)
  texts[Number(replace)] ??= writeSql(table as AnyTable, columns, replace)
  const statement = connection.prepare(texts[Number(replace)] as string)
  return rows.filter((row) => statement.run(...columns.map((column) => row[column])).changes > 0)
}

export function sqliteRows(access: Access): Rows {
  const change = ({ text, values }: { text: string; values: unknown[] }): Promise<number> =>
    access('write', (connection) => connection.prepare(text).run(...values).changes)
  const select = <Row>({ text, values }: { text: string; values: unknown[] }): Promise<Row[]> =>
    access('read', (connection) =>
      connection
        .prepare<Row>(text)
        .safeIntegers(false)
        .all(...values),
    )

  return {
    find: (table, query) => select(statements.find(table as AnyTable, query)),
    count: async (table, where) =>
      (await select<{ count: number }>(statements.count(table as AnyTable, where)))[0]?.count ?? 0,
    insert: (table, rows) => access('write', (connection) => writeEach(connection, table, rows, false)),
    put: (table, rows) => access('write', (connection) => void writeEach(connection, table, rows, true)),
    update: (table, where, changes) => change(statements.update(table as AnyTable, where, changes)),
    remove: (table, where, limit) => change(statements.remove(table as AnyTable, where, limit)),
  }
}
