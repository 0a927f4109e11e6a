import { EventsealError } from '../../contract/errors.js'
import { type Connection, lazyConnection } from '../../stores/sqlite/connection.js'
import type { Delivery, Message } from '../broker.js'

const FORMAT_VERSION = 1
const MAX_READ_BYTES = 4 * 2 ** 20
const READ_LIMIT = 2000
const TRIM_LIMIT = 5000

const TABLES = `
CREATE TABLE IF NOT EXISTS eventseal_log_format (version INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS eventseal_log (
  offset INTEGER PRIMARY KEY AUTOINCREMENT,
  topic TEXT NOT NULL, timestamp INTEGER NOT NULL, key TEXT, headers TEXT NOT NULL, value TEXT
);
CREATE INDEX IF NOT EXISTS eventseal_log_topic ON eventseal_log (topic);
CREATE TABLE IF NOT EXISTS eventseal_log_topics (topic TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS eventseal_log_groups (
  name TEXT NOT NULL, topic TEXT NOT NULL, offset INTEGER NOT NULL, owner TEXT, expires_at INTEGER NOT NULL,
  PRIMARY KEY (topic, name)
) WITHOUT ROWID;
INSERT INTO eventseal_log_format VALUES (${FORMAT_VERSION}) ON CONFLICT DO NOTHING;`

/** One subscriber's place in a group, on one topic. */
export interface Member {
  readonly group: string
  readonly topic: string
  readonly owner: string
}

type Raw = [offset: number, timestamp: number, key: string | null, headers: string, value: string | Uint8Array | null]

/** The local broker's file: an append-only log, and each group's offset and owner for each topic. */
export class Log {
  readonly #file: ReturnType<typeof lazyConnection>
  #ready: Connection | undefined

  constructor(path: string) {
    this.#file = lazyConnection(path)
  }

  append(messages: readonly Message[]): Promise<void> {
    return this.#use('write', (connection) => {
      const insert = connection.prepare(
        'INSERT INTO eventseal_log (topic, timestamp, key, headers, value) VALUES (?, ?, ?, ?, ?)',
      )
      const now = Date.now()
      for (const { topic, key, headers, value } of messages) insert.run(topic, now, key, JSON.stringify(headers), value)
      for (const topic of new Set(messages.map(({ topic }) => topic))) {
        connection.prepare('INSERT INTO eventseal_log_topics VALUES (?) ON CONFLICT DO NOTHING').run(topic)
      }
    })
  }

  read(topic: string, after: number): Promise<Delivery[]> {
    return this.#use('read', (connection) => {
      const select = connection.prepare<Raw>(
        'SELECT offset, timestamp, key, headers, value FROM eventseal_log WHERE topic = ? AND offset > ? ORDER BY offset LIMIT ?',
      )
      const deliveries: Delivery[] = []
      let bytes = 0
      for (const [offset, timestamp, key, headers, value] of select.raw().iterate(topic, after, READ_LIMIT)) {
        deliveries.push({
          topic,
          partition: 0,
          offset: String(offset),
          timestamp,
          key,
          value,
          headers: JSON.parse(headers),
        })
        bytes += value?.length ?? 0
        if (bytes >= MAX_READ_BYTES) break
      }
      return deliveries
    })
  }

  end(): Promise<number> {
    return this.#number('SELECT coalesce(max(offset), 0) FROM eventseal_log')
  }

  topics(): Promise<string[]> {
    return this.#use('read', (connection) =>
      connection.prepare<string>('SELECT topic FROM eventseal_log_topics').pluck().all(),
    )
  }

  lag(group: string, topic: string): Promise<number> {
    return this.#number(
      `SELECT count(*) FROM eventseal_log WHERE topic = @topic
       AND offset > coalesce((SELECT offset FROM eventseal_log_groups WHERE topic = @topic AND name = @group), 0)`,
      { group, topic },
    )
  }

  /** Takes or keeps the topic until `expiresAt`, and gives the group's offset. Gives nothing while another owns it. */
  claim(member: Member, expiresAt: number): Promise<number | undefined> {
    return this.#use('write', (connection) =>
      connection
        .prepare<number>(
          `INSERT INTO eventseal_log_groups VALUES (@group, @topic, 0, @owner, @expiresAt)
           ON CONFLICT DO UPDATE SET owner = @owner, expires_at = @expiresAt WHERE owner = @owner OR expires_at <= @now
           RETURNING offset`,
        )
        .pluck()
        .get({ ...member, expiresAt, now: Date.now() }),
    )
  }

  /** Stores the group's offset if the member still owns the topic, and says whether it does. */
  commit(member: Member, offset: number): Promise<boolean> {
    return this.#updateOwned(member, 'offset = @offset', { offset })
  }

  release(member: Member): Promise<boolean> {
    return this.#updateOwned(member, 'owner = NULL, expires_at = 0', {})
  }

  /** Removes some messages from before `time` that every group of their topic has read. One with no group keeps all. */
  trim(topic: string, time: number): Promise<number> {
    return this.#use(
      'write',
      (connection) =>
        connection
          .prepare(
            `DELETE FROM eventseal_log WHERE timestamp < @time AND offset IN (
               SELECT offset FROM eventseal_log
               WHERE topic = @topic AND offset <= (SELECT min(offset) FROM eventseal_log_groups WHERE topic = @topic)
               ORDER BY offset LIMIT ${TRIM_LIMIT})`,
          )
          .run({ topic, time }).changes,
    )
  }

  close(): Promise<void> {
    return this.#file.close()
  }

  #updateOwned(member: Member, changes: string, values: object): Promise<boolean> {
    const sql = `UPDATE eventseal_log_groups SET ${changes} WHERE topic = @topic AND name = @group AND owner = @owner`
    return this.#use('write', (connection) => connection.prepare(sql).run({ ...member, ...values }).changes > 0)
  }

  #number(sql: string, ...values: unknown[]): Promise<number> {
    return this.#use('read', (connection) =>
      Number(
        connection
          .prepare(sql)
          .pluck()
          .get(...values),
      ),
    )
  }

  async #use<Result>(kind: 'read' | 'write', work: (connection: Connection) => Result): Promise<Result> {
    const connection = this.#file()
    if (connection === this.#ready) return connection[kind](() => work(connection))
    const result = await connection.write(() => {
      connection.db.exec(TABLES)
      const version = Number(connection.prepare('SELECT max(version) FROM eventseal_log_format').pluck().get())
      if (version > FORMAT_VERSION) {
        throw new EventsealError(
          'STORE_TOO_NEW',
          `${connection.db.name} was written by a newer eventseal. Upgrade the package`,
        )
      }
      return work(connection)
    })
    this.#ready = connection
    return result
  }
}
