import { createHash } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from 'pg'
import { EventsealError } from '../../contract/errors.js'
import { serverError } from './errors.js'
import type { Schema } from './schema.js'
import { ignore, type Server } from './server.js'

const IN_USE = '55006'
const NO_SUCH_SLOT = '42704'

export function cdcUnavailable(problem: string, cause?: unknown): EventsealError {
  return new EventsealError('CDC_UNAVAILABLE', `Change data capture cannot run: ${problem}`, { cause })
}

/** One source's replication slot, and the publication of the same name. */
export class Slot {
  /** Safe in SQL and in replication commands without quoting. */
  readonly name: string
  readonly #server: Server
  readonly #schema: Schema
  /** Whether the slot should exist. A publication that was there already shows an earlier relay. */
  #isExpected: boolean | undefined

  /** Slot names are short and are shared by all of a server's databases, hence the hash. */
  static async of(server: Server, schema: Schema, source: string): Promise<Slot> {
    const { rows } = await server.run({
      text: `SELECT current_database() AS database, nspname AS schema
        FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE pg_class.oid = $1::regclass`,
      values: [schema.outbox],
    })
    const hash = createHash('sha256').update(JSON.stringify([rows[0]?.database, rows[0]?.schema, source]))
    const readable = source.toLowerCase().replace(/[^a-z0-9]/g, '_')
    return new Slot(server, schema, `eventseal_${readable.slice(0, 40)}_${hash.digest('hex').slice(0, 10)}`)
  }

  private constructor(server: Server, schema: Schema, name: string) {
    this.name = name
    this.#server = server
    this.#schema = schema
  }

  /** Checks the server's settings, and makes the publication if it is missing or leaves the outbox's inserts out. */
  async publish(): Promise<void> {
    const { rows } = await this.#server.run({
      text: `SELECT current_setting('wal_level') AS level, (
          SELECT count(*) = 1 AND bool_and(pubinsert AND format('%I.%I', schemaname, tablename)::regclass = $2::regclass)
          FROM pg_publication JOIN pg_publication_tables USING (pubname) WHERE pubname = $1
        )::text AS published`,
      values: [this.name, this.#schema.outbox],
    })
    if (rows[0]?.level !== 'logical') {
      throw cdcUnavailable(
        `wal_level is "${rows[0]?.level}" at ${this.#server.address}. Run ALTER SYSTEM SET wal_level = logical, and restart PostgreSQL.`,
      )
    }
    this.#isExpected ??= rows[0].published === 'true'
    if (rows[0].published === 'true') return
    const statements = [
      `DROP PUBLICATION IF EXISTS ${this.name}`,
      `CREATE PUBLICATION ${this.name} FOR TABLE ${this.#schema.outbox} WITH (publish = 'insert', publish_via_partition_root = true)`,
    ]
    await this.#server.run(...statements.map((text) => ({ text }))).catch((error: unknown) => {
      if (serverError(error)?.state !== '42501') throw error
      throw cdcUnavailable(
        `this role may not create the publication. As the table's owner, run: ${statements.join('; ')}`,
        error,
      )
    })
  }

  async checkRoom(client: Client): Promise<void> {
    const { rows } = await client.query(
      `SELECT FROM pg_replication_slots HAVING count(*) FILTER (WHERE slot_name <> '${this.name}')
         >= current_setting('max_replication_slots')::integer`,
    )
    if (rows.length === 0) return
    throw cdcUnavailable('all replication slots are taken. Drop one that is not used, or raise max_replication_slots.')
  }

  /**
   * Makes the slot if it is missing or invalid, and frees it from an earlier relay, which may be frozen. Making one
   * waits for the transactions that are open.
   */
  async claim(client: Client, warn: (message: string) => void, signal: AbortSignal): Promise<void> {
    for (; ; await sleep(100, undefined, { signal })) {
      const slot = await this.#find(client)
      if (slot?.holder) {
        // The holder lost the lease. If this role may not end its connection, the server's wal_sender_timeout will.
        await client.query(`SELECT pg_terminate_backend(${Number(slot.holder)})`).catch(ignore)
        continue
      }
      if (slot && !slot.lost) break
      if (slot || this.#isExpected) {
        const problem = slot ? 'can no longer be used' : 'does not exist'
        warn(`The replication slot ${this.name} ${problem}. Making it, and reading unsent events from the outbox table`)
      }
      if (slot) await client.query(`DROP_REPLICATION_SLOT ${this.name}`)
      await client.query(`CREATE_REPLICATION_SLOT ${this.name} LOGICAL pgoutput NOEXPORT_SNAPSHOT`)
    }
    this.#isExpected = true
  }

  async retainedBytes(): Promise<number | undefined> {
    const { rows } = await this.#server.run({
      text: `SELECT coalesce(pg_current_wal_lsn() - restart_lsn, 0) AS bytes FROM pg_replication_slots WHERE slot_name = $1`,
      values: [this.name],
    })
    return rows[0] && Number(rows[0].bytes)
  }

  async drop(client: Client): Promise<void> {
    // The server may take a moment to see that a relay which has stopped is gone.
    for (let tries = 1; ; tries++, await sleep(100)) {
      try {
        return void (await client.query(`DROP_REPLICATION_SLOT ${this.name}`))
      } catch (cause) {
        const state = serverError(cause)?.state
        // A slot that was still being made goes with its connection.
        if (state === NO_SUCH_SLOT) return
        if (state !== IN_USE) throw cause
        if (tries < 10) continue
        const message = `The replication slot ${this.name} is in use. Stop the relay, or turn its cdc option off, first.`
        throw new EventsealError('SLOT_IN_USE', message, { cause })
      }
    }
  }

  /** Says whether there was a publication. One that another role owns is left: it costs nothing. */
  async unpublish(): Promise<boolean> {
    const { rows } = await this.#server.run({
      text: "SELECT FROM pg_publication WHERE pubname = $1 AND pg_has_role(pubowner, 'USAGE')",
      values: [this.name],
    })
    if (rows.length > 0) await this.#server.run({ text: `DROP PUBLICATION IF EXISTS ${this.name}` })
    return rows.length > 0
  }

  async #find(client: Client): Promise<{ holder: unknown; lost: unknown } | undefined> {
    const { rows } = await client.query(
      `SELECT active_pid AS holder, CASE WHEN wal_status = 'lost' OR plugin IS DISTINCT FROM 'pgoutput' THEN 'yes' END AS lost
       FROM pg_replication_slots WHERE slot_name = '${this.name}'`,
    )
    return rows[0]
  }
}
