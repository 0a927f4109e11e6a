import type { ClientBase, Connection, QueryConfig, QueryResult } from 'pg'

export interface Sql extends QueryConfig {
  readonly rowMode?: 'array'
}

export interface Outcome<Row = Record<string, unknown>> {
  readonly rows: Row[]
  readonly rowCount: number | null
  readonly command?: string
}

/** Runs statements in order on one connection, stops at the first error, and gives the outcome of the last. */
export type Session = (...statements: Sql[]) => Promise<Outcome>

interface Submittable {
  submit(connection: Connection): unknown
}
type QueryClass = new (config: object, callback?: (error: unknown, result: QueryResult[]) => void) => Submittable

/**
 * A `Session` on a pg client, in one round trip. Outside a transaction, the statements commit together.
 * None is a named prepared statement, which a transaction pooler would lose between server connections.
 */
export function send(client: ClientBase, statements: readonly Sql[]): Promise<Outcome> {
  const last = statements.at(-1) as Sql
  if (statements.length === 1) return client.query(last)
  const { Query } = client.constructor as unknown as { Query: QueryClass }
  return new Promise((resolve, reject) => {
    const batch = new Query({ ...last }, (error, results) =>
      error ? reject(error) : resolve(results.at(-1) as Outcome),
    )
    batch.submit = (connection): void => {
      // pg ends each statement with a Sync, which would let the next run even though this one failed.
      const unsynced: Connection = Object.create(connection, { sync: { value: (): void => {} } })
      connection.stream.cork()
      for (const { text, values } of statements) new Query({ text, values, queryMode: 'extended' }).submit(unsynced)
      connection.sync()
      connection.stream.uncork()
    }
    client.query(batch)
  })
}
