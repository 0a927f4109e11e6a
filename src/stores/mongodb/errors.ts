import { EventsealError, hasCode } from '../../contract/errors.js'
import { causesOf } from '../causes.js'
import { aborted, conflict } from '../faults.js'
import { NoAnswerError } from './deadline.js'

const UNAUTHORIZED = 13
const AUTHENTICATION_FAILED = 18
/** Write conflict, lock timeout, and a snapshot that a change of collections has spoilt. */
const CONFLICTS: unknown[] = [112, 24, 246, 239]
/** No such transaction, and one that outlived the server's limit. */
const ENDED: unknown[] = [251, 290]
/** The codes of a server that is shutting down, is no longer primary, or cannot reach a majority in time. */
const OUTAGES: unknown[] = [6, 7, 50, 64, 89, 91, 133, 134, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436]
const LOST_CONNECTION =
  /^(Mongo(Network|NetworkTimeout|ServerSelection|OperationTimeout|PoolCleared|PoolClosed|WaitQueueTimeout|NotConnected|TopologyClosed|ClientClosed|ServerClosed)|PoolClearedOnNetwork)Error$/

type DriverError = Record<string, unknown> & { hasErrorLabel(label: string): boolean }

function driverError(error: unknown): DriverError | undefined {
  const found = causesOf(error).find((cause): cause is DriverError => typeof cause.hasErrorLabel === 'function')
  // A bulk write wraps whatever stopped it, a lost connection too.
  return found && (driverError(found.errorResponse) ?? found)
}

function isOutage({ name, code }: DriverError): boolean {
  return LOST_CONNECTION.test(String(name)) || OUTAGES.includes(code) || code === AUTHENTICATION_FAILED
}

export function unavailable(address: string, reason: unknown, cause: unknown): EventsealError {
  return new EventsealError('STORE_UNAVAILABLE', `MongoDB at ${address} is unavailable: ${reason}`, { cause })
}

/** What to raise for an error out of a transaction's callback. The driver labels those that befell a transaction. */
export function callbackFault(address: string, error: unknown): unknown {
  if (hasCode(error, 'STORE_UNAVAILABLE', 'TRANSACTION_CONFLICT', 'TRANSACTION_ABORTED')) return error
  const driver = driverError(error)
  if (!driver) return error
  if (ENDED.includes(driver.code)) return aborted(error)
  if (CONFLICTS.includes(driver.code)) return conflict(error)
  // A connection that is lost while it is being made gets no label, and only its address shows that it was ours.
  const isOurs =
    isOutage(driver) &&
    address.split(/[,/]/).some((host) => host.includes(':') && String(driver.message).includes(host))
  if (!isOurs && !driver.hasErrorLabel('TransientTransactionError')) return error
  return isOutage(driver) ? unavailable(address, driver.message, error) : conflict(error)
}

/** What to raise for an error from one of the store's own commands. */
export function commandFault(address: string, error: unknown): unknown {
  if (error instanceof NoAnswerError) return unavailable(address, error.message, error)
  const driver = error instanceof EventsealError ? undefined : driverError(error)
  if (!driver) return error
  if (driver.code === UNAUTHORIZED) {
    // The server goes on to quote the command, documents and all.
    const refusal = String(driver.message).replace(/\{ (\w+: (?:"[^"]*"|\w+)).*/s, '{ $1 }')
    return new EventsealError('STORE_FORBIDDEN', `MongoDB at ${address} refused: ${refusal}. Grant that right.`)
  }
  if (isOutage(driver)) {
    const reasons = new Set(causesOf(driver).map(({ message }) => message))
    return unavailable(address, [...reasons].join(': '), error)
  }
  return callbackFault(address, error)
}
