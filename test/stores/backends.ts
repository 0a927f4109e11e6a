import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { mongoStore } from 'eventseal/mongodb'
import { postgresStore } from 'eventseal/postgres'
import { sqliteStore } from 'eventseal/sqlite'
import { MongoClient } from 'mongodb'
import pg from 'pg'
import { onTestFinished } from 'vitest'
import { available, freshName, freshPostgres, sharedServer } from '../rig/index.js'

/** A table of the user's, which every fresh database has. */
export const accounts = { name: 'accounts', primaryKey: ['id'] }
const ACCOUNTS = 'CREATE TABLE accounts (id text PRIMARY KEY, balance integer, note text)'

/** A pool that is ended with the test. */
export function poolOf(url: string, options = {}) {
  const pool = new pg.Pool({ connectionString: url, ...options })
  pool.on('error', () => {})
  onTestFinished(() => (pool.ending ? undefined : pool.end()))
  return pool
}

/** A client that is closed with the test. */
export function clientOf(url: string, options = {}) {
  const client = new MongoClient(url, options)
  onTestFinished(() => client.close())
  return client
}

/** Runs a script of `db.runCommand` calls, as mongosh would. */
export async function runMongoScript(db, script: string) {
  const commands = []
  new Function('db', script)({ runCommand: (command) => commands.push(command) })
  for (const command of commands) await db.command(command)
}

/**
 * Each backend makes a database that lasts for one test. `open` gives another store on it, as a second process would
 * have; `write` inserts an account with the user's own driver; `own` runs a transaction that the user began.
 */
export const sqlite = {
  name: 'SQLite',
  isAvailable: true,
  /** Whether two transactions can write at once. */
  overlaps: false,
  async create() {
    const folder = mkdtempSync(join(tmpdir(), 'eventseal-'))
    const file = join(folder, 'store.db')
    onTestFinished(() => rmSync(folder, { recursive: true }))
    const connect = () => {
      const db = new Sqlite(file)
      onTestFinished(() => void db.close())
      return db
    }
    const db = connect()
    db.exec(ACCOUNTS)
    return {
      file,
      db,
      open: () => sqliteStore(connect()),
      write: async (tx, id) => tx.prepare('INSERT INTO accounts (id) VALUES (?)').run(id),
      async own(work) {
        db.exec('BEGIN IMMEDIATE')
        try {
          await work(db)
          db.exec('COMMIT')
        } finally {
          if (db.inTransaction) db.exec('ROLLBACK')
        }
      },
      notTransactions: async () => [db],
      runScript: async (script) => db.exec(script),
    }
  },
}

export const postgres = {
  name: 'PostgreSQL',
  isAvailable: await available('postgres'),
  overlaps: true,
  async create(address?: string) {
    const { url, name, drop } = await freshPostgres(address)
    onTestFinished(drop)
    const pool = poolOf(url)
    await pool.query(ACCOUNTS)
    return {
      url,
      name,
      pool,
      open: (at = url) => postgresStore(poolOf(at)),
      write: (tx, id) => tx.query('INSERT INTO accounts (id) VALUES ($1)', [id]),
      async own(work) {
        const client = await pool.connect()
        try {
          await client.query('BEGIN')
          await work(client)
          await client.query('COMMIT')
        } catch (error) {
          await client.query('ROLLBACK')
          throw error
        } finally {
          client.release()
        }
      },
      async notTransactions() {
        const client = await pool.connect()
        onTestFinished(() => client.release())
        return [pool, client]
      },
      runScript: (script) => pool.query(script),
    }
  },
}

export const mongodb = {
  name: 'MongoDB',
  isAvailable: await available('mongodb'),
  overlaps: true,
  async create(address?: string) {
    const url = address ?? (await sharedServer('mongodb'))
    const name = freshName('store')
    const client = clientOf(url)
    const db = client.db(name)
    onTestFinished(async () => void (await db.dropDatabase()))
    await db.collection('accounts').createIndex({ id: 1 }, { unique: true })
    let opened = 0
    return {
      url,
      name,
      db,
      // A session works only with the client that made it, so the first store shares the user's.
      open: (at?: string) => mongoStore(opened++ === 0 && !at ? db : clientOf(at ?? url).db(name)),
      write: (session, id) => session.client.db(name).collection('accounts').insertOne({ id }, { session }),
      own: (work) => client.withSession((session) => session.withTransaction(work)),
      async notTransactions() {
        const session = client.startSession()
        onTestFinished(() => session.endSession())
        return [client, db, session]
      },
      runScript: (script) => runMongoScript(db, script),
    }
  },
}

export const backends = [sqlite, postgres, mongodb].filter(({ isAvailable }) => isAvailable)
export const servers = [postgres, mongodb].filter(({ isAvailable }) => isAvailable)

/** A fresh database with a migrated store on it. */
export async function migrated(backend, address?: string) {
  const database = await backend.create(address)
  const store = database.open()
  await store.migrate()
  return { ...database, store }
}
