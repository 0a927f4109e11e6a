import Sqlite from 'better-sqlite3'
import { BSON } from 'mongodb'
import pg from 'pg'
import { appliedMigrations, migrations } from '../../src/stores/migrations.js'
import { clientOf, poolOf, runMongoScript } from './backends.js'

const tables = migrations.flatMap((migration) => migration.tables.map(({ name }) => name))
const allTables = [appliedMigrations.name, ...tables]

function inserts(table, rows, bytes) {
  const literal = (value) => {
    if (value === null || typeof value === 'number') return String(value)
    return typeof value === 'string' ? `'${value.replaceAll("'", "''")}'` : bytes(value.toString('hex'))
  }
  return rows.map((row) => {
    const names = Object.keys(row).map((name) => `"${name}"`)
    return `INSERT INTO ${table} (${names.join(', ')}) VALUES (${Object.values(row).map(literal).join(', ')});\n`
  })
}

/** Writes the rows of eventseal's tables as text, and replaces those tables from a script and such a text, with the drivers alone. */
export const dumps = {
  sqlite: {
    async dump(address) {
      const db = new Sqlite(address)
      const rows = (table) => inserts(table, db.prepare(`SELECT * FROM ${table}`).all(), (hex) => `x'${hex}'`)
      const text = tables.flatMap(rows).join('')
      db.close()
      return text
    },
    async restore(address, script, rows) {
      new Sqlite(address).exec(allTables.map((table) => `DROP TABLE ${table};`).join('') + script + rows).close()
    },
  },

  postgres: {
    async dump(address) {
      const types = { getTypeParser: (oid) => (oid === 20 ? Number : pg.types.getTypeParser(oid)) }
      const pool = poolOf(address, { types })
      const rows = async (table) =>
        inserts(table, (await pool.query(`SELECT * FROM ${table}`)).rows, (hex) => `'\\x${hex}'`)
      const resume = "SELECT setval('eventseal_outbox_position_seq', max(position)) FROM eventseal_outbox;\n"
      return (await Promise.all(tables.map(rows))).flat().join('') + resume
    },
    async restore(address, script, rows) {
      await poolOf(address).query(`DROP TABLE ${allTables}; DROP PROCEDURE eventseal_append; ${script}${rows}`)
    },
  },

  mongodb: {
    async dump(address) {
      const db = clientOf(address).db()
      const rows = async (table) =>
        (await db.collection(table).find().toArray()).map((document) => ({ table, document }))
      return (await Promise.all(tables.map(rows)))
        .flat()
        .map((row) => `${BSON.EJSON.stringify(row)}\n`)
        .join('')
    },
    async restore(address, script, rows) {
      const db = clientOf(address).db()
      for (const table of allTables) await db.dropCollection(table)
      await runMongoScript(db, script)
      for (const line of rows.trim().split('\n')) {
        const { table, document } = BSON.EJSON.parse(line)
        await db.collection(table).insertOne(document)
      }
    },
  },
}
