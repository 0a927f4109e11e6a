import type { Rows } from '../stores/rows.js'

/** One kind of old row. */
export interface Chore {
  isDue(rows: Rows, now: number): Promise<boolean>
  /** Removes up to `limit` rows, inside a transaction. */
  run(rows: Rows, now: number, limit: number): Promise<unknown>
}
