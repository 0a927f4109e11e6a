import type { ClientBase } from 'pg'
import { noTransaction } from '../faults.js'
import { type Outcome, type Session, type Sql, send } from './session.js'

type Work<Tx> = (tx: Tx) => Promise<never>

/** A Kysely, Drizzle, Knex or Prisma instance. */
export type Orm = { transaction: (...args: never[]) => unknown } | { $transaction: (...args: never[]) => unknown }

/** The type that an ORM gives to its own transaction callbacks. */
export type TransactionOf<O> = O extends { $transaction(work: (tx: infer Tx) => never, options?: never): unknown }
  ? Tx
  : O extends { transaction(): { execute(work: Work<infer Tx>): unknown } }
    ? Tx
    : O extends { transaction(work: (tx: infer Tx) => never, options?: never): unknown }
      ? Tx
      : never

/** The members by which each tool, or its transaction, is known and used. */
interface Handle {
  // pg
  readonly connection?: { readonly stream?: unknown }
  // Drizzle
  readonly rollback?: unknown
  readonly _?: { readonly session?: { readonly client?: Handle } }
  // Knex
  isCompleted?(): boolean
  readonly client?: { acquireConnection(): Promise<ClientBase> }
  // Kysely
  readonly isTransaction?: boolean
  executeQuery?(query: object): Promise<{ rows: Outcome['rows']; numAffectedRows?: bigint }>
  // Prisma
  $queryRawUnsafe?(text: string, ...values: unknown[]): Promise<Outcome['rows']>
  $executeRawUnsafe?(text: string, ...values: unknown[]): Promise<number>
  $transaction?<Result>(work: (tx: object) => Promise<Result>, options: object): Promise<Result>
  transaction<Result>(work: (tx: object) => Promise<Result>): Promise<Result>
  transaction(): { execute<Result>(work: (tx: object) => Promise<Result>): Promise<Result> }
}

/** Prisma would end a transaction after 5 s, and wait 2 s for a connection. This is the longest that a timer takes. */
const PRISMA_PATIENCE = { timeout: 2 ** 31 - 1, maxWait: 2 ** 31 - 1 }

/** Runs `work` in a transaction of the ORM's own making, so that all of the ORM works on it. */
export function ormTransaction<Result>(orm: Orm, work: (tx: object) => Promise<Result>): Promise<Result> {
  const handle = orm as Handle
  if (handle.$transaction) return handle.$transaction(work, PRISMA_PATIENCE)
  return handle.executeQuery ? handle.transaction().execute(work) : handle.transaction(work)
}

/** Prisma and Kysely keep their connection to themselves, so each statement takes a round trip. */
export function runsOneByOne(tx: unknown): boolean {
  const { $queryRawUnsafe, executeQuery } = (tx ?? {}) as Handle
  return Boolean($queryRawUnsafe ?? executeQuery)
}

/**
 * Runs the store's statements on the connection of a pg client or of an ORM's transaction.
 *
 * @throws {EventsealError} `NO_TRANSACTION` for anything else, such as a pool.
 */
export function sessionOf(tx: unknown): Session {
  const handle = (tx ?? {}) as Handle
  const { executeQuery, $queryRawUnsafe, $executeRawUnsafe, client } = handle
  // Prisma comes first, because its other members are named by the user's models.
  if ($queryRawUnsafe && $executeRawUnsafe) {
    return oneByOne(async ({ text, values = [] }) => {
      if (/^(SELECT|WITH fence) | RETURNING "/.test(text))
        return counted(await $queryRawUnsafe.call(tx, text, ...values))
      return { rows: [], rowCount: await $executeRawUnsafe.call(tx, text, ...values) }
    })
  }
  if (executeQuery && handle.isTransaction) {
    return oneByOne(async ({ text: sql, values: parameters = [] }) => {
      const query = { kind: 'RawNode', sqlFragments: [sql], parameters: [] }
      const { rows, numAffectedRows } = await executeQuery.call(tx, {
        sql,
        parameters,
        query,
        queryId: { queryId: '' },
      })
      return { rows, rowCount: Number(numAffectedRows ?? rows.length) }
    })
  }
  if (client && handle.isCompleted?.() === false) {
    return async (...statements) => send(await client.acquireConnection(), statements)
  }
  const pgClient = handle.rollback ? handle._?.session?.client : handle
  if (pgClient?.connection?.stream) return (...statements) => send(pgClient as unknown as ClientBase, statements)
  throw noTransaction()
}

function counted(rows: Outcome['rows']): Outcome {
  return { rows, rowCount: rows.length }
}

function oneByOne(run: (statement: Sql) => Promise<Outcome>): Session {
  return async (...statements) => {
    let outcome = counted([])
    for (const statement of statements) outcome = await run(statement)
    return outcome
  }
}
