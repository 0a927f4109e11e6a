import type { AnyTable } from './rows.js'

/** A row's primary key as one string, which compares and sorts as a server's does: by its UTF-8 bytes. */
export function keyOf(table: AnyTable, row: Readonly<Record<string, unknown>>): string {
  return Buffer.from(table.primaryKey.map((name) => row[name]).join('\0')).toString('latin1')
}
