import { EventsealError, hasCode, messageOf } from '../../contract/errors.js'
import { causesOf } from '../causes.js'
import { aborted, conflict, noTransaction } from '../faults.js'
import { notMigrated } from '../migrations.js'

/** Connection faults, exhausted resources, shutdowns, a session timed out, and a primary turned standby. */
const OUTAGE = /^(08|53|57P0|25P03|25P04|25006)/
const MISSING_OBJECT = ['42P01', '42883', '3F000']
/** pg, Knex and Prisma tell of a dead connection only in words. */
const LOST_CONNECTION =
  /connection (terminated|error|ended|lost)|closed the connection|not queryable|query read timeout|reach database server/i

/** The SQLSTATE and message of the server's own error, however it was wrapped. */
export function serverError(error: unknown): { state: string; message: string } | undefined {
  for (const { code, severity, message, originalCode, originalMessage } of causesOf(error)) {
    if (typeof code === 'string' && severity !== undefined) return { state: code, message: String(message) }
    if (typeof originalCode === 'string') return { state: originalCode, message: String(originalMessage) }
  }
  return undefined
}

export function unavailable(address: string, cause: unknown): EventsealError {
  if (hasCode(cause, 'STORE_UNAVAILABLE')) return cause
  // An ORM's own message may quote a statement with its values.
  const reason = serverError(cause)?.message ?? messageOf(causesOf(cause).findLast((each) => each instanceof Error))
  return new EventsealError('STORE_UNAVAILABLE', `PostgreSQL at ${address} is unavailable: ${reason}`, { cause })
}

/** What to raise for an error out of a transaction's callback, once the connection is known to be sound. */
export function callbackFault(error: unknown): unknown {
  if (hasCode(error, 'TRANSACTION_CONFLICT', 'TRANSACTION_ABORTED')) return error
  const state = serverError(error)?.state
  if (state === '40001' || state === '40P01') return conflict(error)
  return state === '25P02' ? aborted(error) : error
}

/** What to raise for an error from one of the store's own statements. */
export function statementFault(address: string, error: unknown): unknown {
  if (error instanceof EventsealError) return error
  const server = serverError(error)
  if (!server && isEndedTransaction(error)) return noTransaction(error)
  if (!server) return isLostConnection(error) ? unavailable(address, error) : error
  const { state, message } = server
  if (OUTAGE.test(state)) return unavailable(address, error)
  if (state === '25P01') return noTransaction(error)
  if (MISSING_OBJECT.includes(state) && (state === '3F000' || message.includes('eventseal_'))) return notMigrated(error)
  if (state === '42501') {
    return new EventsealError('STORE_FORBIDDEN', `PostgreSQL at ${address} refused: ${message}. Grant that right.`, {
      cause: error,
    })
  }
  return callbackFault(error)
}

function isLostConnection(error: unknown): boolean {
  return causesOf(error).some(({ syscall, message }) => syscall !== undefined || LOST_CONNECTION.test(String(message)))
}

/** Prisma and Kysely refuse a statement on such a transaction before it reaches the server. */
function isEndedTransaction(error: unknown): boolean {
  return causesOf(error).some(
    ({ code, name }) => code === 'P2028' || /^(Committed|RolledBack)Transaction/.test(String(name)),
  )
}
