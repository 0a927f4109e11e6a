import type { PoolClient } from 'pg'

/** What the arguments of a call of pg's `query` may say, in any of its styles. */
interface Config {
  readonly text?: string
  readonly name?: string
  readonly values?: unknown
  readonly callback?: unknown
  readonly submit?: unknown
  readonly rows?: number
}

interface Internals {
  readonly readyForQuery: boolean
  readonly pipeline?: boolean
  readonly connection: { readonly parsedStatements: Readonly<Record<string, string>> }
}

export function configOf([first]: unknown[]): Config {
  return typeof first === 'string' ? { text: first } : ((first ?? {}) as Config)
}

/** Fails a call in whichever style it was made. */
export function refuse(call: unknown[], error: Error): Promise<never> | undefined {
  const { submit, callback = call.at(-1) } = configOf(call)
  if (typeof callback === 'function') return void process.nextTick(callback, error)
  if (submit) throw error
  return Promise.reject(error)
}

/** Whether pg will write this call at once, with a Sync, and give a promise: only then can it follow `writeAhead`. */
export function canFollowAtOnce(client: PoolClient, call: unknown[]): boolean {
  const { readyForQuery, pipeline, connection } = client as unknown as Internals
  const { text, name, values, callback, submit, rows } = configOf(call)
  const given = call[1] ?? values
  if (!readyForQuery || pipeline || call.length > 2 || !text || callback || submit || rows) return false
  // pg would take the answer to an earlier Parse as proof that a new name had been prepared.
  if (name && connection.parsedStatements[name] !== text) return false
  return Array.isArray(given) && given.length > 0
}
