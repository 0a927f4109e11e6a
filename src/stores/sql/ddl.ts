import { appliedMigrations, type Migration } from '../migrations.js'
import type { AnyTable } from '../rows.js'
import { outbox } from '../tables.js'
import { quote, quoteAll, type SqlDialect } from './statements.js'

export interface DdlDialect extends Pick<SqlDialect, 'tableName'> {
  readonly types: Readonly<Record<'text' | 'integer' | 'bytes', string>>
  /** The definition of the outbox's position: a primary key that the database assigns and never reuses. */
  readonly position: string
  /** What follows a table's column list. */
  tableOptions(table: AnyTable): string
}

/** The statements that create a table and its indexes. */
export function createTable(table: AnyTable, dialect: DdlDialect): string[] {
  const name = dialect.tableName(table)
  const isOutbox = table.name === outbox.name
  const parts = Object.entries(table.columns ?? {}).map(([column, type]) => {
    if (isOutbox && column === 'position') return `${quote(column)} ${dialect.position}`
    const base = dialect.types[type.replace('?', '') as keyof DdlDialect['types']]
    return `${quote(column)} ${base}${type.endsWith('?') ? '' : ' NOT NULL'}`
  })
  if (!isOutbox) parts.push(`PRIMARY KEY (${quoteAll(table.primaryKey)})`)
  const indexes = (table.indexes ?? []).map(({ name: suffix, columns, only }) => {
    const filter = only ? ` WHERE ${quote(only.column)} IS ${only.isNull ? '' : 'NOT '}NULL` : ''
    return `CREATE INDEX IF NOT EXISTS ${quote(`${table.name}_${suffix}`)} ON ${name} (${quoteAll(columns)})${filter}`
  })
  return [`CREATE TABLE IF NOT EXISTS ${name} (\n  ${parts.join(',\n  ')}\n)${dialect.tableOptions(table)}`, ...indexes]
}

/** A script that applies these migrations and records each as applied. */
export function migrationSql(due: readonly Migration[], dialect: DdlDialect): string {
  const record = `INSERT INTO ${dialect.tableName(appliedMigrations)} ("version", "oldest_reader")`
  const statements = due.flatMap(({ version, oldestReader, tables }) => [
    ...tables.flatMap((table) => createTable(table, dialect)),
    `${record} VALUES (${version}, ${oldestReader}) ON CONFLICT DO NOTHING`,
  ])
  return [...createTable(appliedMigrations, dialect), ...statements].map((statement) => `${statement};\n`).join('')
}
