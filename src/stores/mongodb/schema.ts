import type { Document, IndexDescription } from 'mongodb'
import { appliedMigrations, type Migration } from '../migrations.js'
import type { AnyTable } from '../rows.js'
import { notNull } from './documents.js'

/** Where a transaction that has been open for a while says that its process is still running. */
export const HEARTBEATS = 'eventseal_heartbeats'

/** The commands that apply a migration and record it. Each can be repeated, and run by several instances at once. */
export function migrationCommands({ version, oldestReader, tables }: Migration): Document[] {
  const expiry = { name: 'expiry', key: { at: 1 }, expireAfterSeconds: 600 }
  const record = { q: { version }, u: { $setOnInsert: { oldest_reader: oldestReader } }, upsert: true }
  return [
    ...(version === 1 ? [createIndexes(appliedMigrations), { createIndexes: HEARTBEATS, indexes: [expiry] }] : []),
    ...tables.map(createIndexes),
    { update: appliedMigrations.name, updates: [record] },
  ].map((command) => ({ ...command, writeConcern: { w: 'majority' } }))
}

function createIndexes(table: AnyTable): Document {
  const keyOf = (columns: readonly string[]): Document => Object.fromEntries(columns.map((column) => [column, 1]))
  const indexes = (table.indexes ?? []).map(({ name, columns, only }): IndexDescription => {
    const filter = only && { [only.column]: only.isNull ? null : notNull(table, only.column) }
    return { name, key: keyOf(columns), ...(filter && { partialFilterExpression: filter }) }
  })
  return {
    createIndexes: table.name,
    indexes: [{ name: 'primary', key: keyOf(table.primaryKey), unique: true }, ...indexes],
  }
}
