import type { Connection } from './connection.js'
import type { Keys } from './keys.js'

/** A Redis broker's options, with their defaults filled in. */
export interface Settings {
  readonly keys: Keys
  readonly shards: number
  readonly retentionMs: number
  readonly sessionTimeoutMs: number
  readonly maxMessageBytes: number
  connect(): Connection
}
