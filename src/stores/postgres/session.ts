import type { ClientBase, Connection, QueryConfig, Submittable } from 'pg'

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

/** pg's class of statements, which it leaves out of its types. */
interface QueryClass {
  new (config: object, callback: (error: unknown, results: Outcome[]) => void): Submittable
  readonly prototype: Submittable
}

/**
 * Writes statements with no Sync after them. So they share the round trip of the next statement, which then gets their
 * results before its own, and which the server skips if one of them fails. Their values are text, numbers or null.
 */
export function writeAhead(connection: Connection, statements: readonly Sql[]): void {
  for (const { text, values = [] } of statements) {
    connection.parse({ name: '', text, types: [] }, true)
    connection.bind({ values: values.map((value) => (value === null ? null : String(value))) }, true)
    if (text.startsWith('SELECT')) connection.describe({ type: 'P' }, true)
    connection.execute(null, true)
  }
}

/**
 * A `Session` on a pg client, in one round trip. Outside a transaction, the statements commit together.
 * None is a named prepared statement, which a transaction pooler would lose between server connections.
 */
export function send(client: ClientBase, statements: readonly Sql[]): Promise<Outcome> {
  const last = statements.at(-1) as Sql
  if (statements.length === 1) return client.query(last)
  const { Query } = client.constructor as unknown as { Query: QueryClass }
  return new Promise((resolve, reject) => {
    const { text, values, rowMode, types } = last
    const query = new Query({ text, values, rowMode, types, queryMode: 'extended' }, (error, results) =>
      error ? reject(error) : resolve(results.at(-1) as Outcome),
    )
    query.submit = (connection): void => {
      connection.stream.cork()
      writeAhead(connection, statements.slice(0, -1))
      Query.prototype.submit.call(query, connection)
      connection.stream.uncork()
    }
    client.query(query)
  })
}
