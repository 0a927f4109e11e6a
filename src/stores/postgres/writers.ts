import type { Schema } from './schema.js'
import type { Session } from './session.js'

/** The transactions that had begun to write to the outbox at one moment, and had not ended. */
export class Writers {
  /** The newest row that was visible just before that moment. */
  readonly newest: { readonly position: number; readonly id: string } | undefined
  readonly #ids: readonly string[]

  /** A writer holds its lock on the table from before it draws a position until after its commit can be seen. */
  static async now(run: Session, schema: Schema): Promise<Writers> {
    const { rows } = await run({
      text: `SELECT position, id, ARRAY(
          SELECT CASE WHEN pid IS NULL THEN 'prepared' ELSE virtualtransaction END FROM pg_locks
          WHERE relation = $1::regclass AND mode = 'RowExclusiveLock'
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        ) AS ids
        FROM (SELECT) AS one LEFT JOIN (SELECT position, id FROM ${schema.outbox} ORDER BY position DESC LIMIT 1) AS newest ON true`,
      values: [schema.outbox],
    })
    return new Writers(rows[0] as { position: string | null; id: string; ids: string[] })
  }

  private constructor({ position, id, ids }: { position: string | null; id: string; ids: string[] }) {
    this.newest = position === null ? undefined : { position: Number(position), id }
    this.#ids = ids
  }

  /** Whether all of these had ended by the later moment. A prepared transaction may be any of them under a new name. */
  haveEndedBy(later: Writers): boolean {
    return this.#ids.length === 0 || !later.#ids.some((id) => id === 'prepared' || this.#ids.includes(id))
  }
}
