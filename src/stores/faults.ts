import { EventsealError } from '../contract/errors.js'
import type { Fence } from './store.js'

export function conflict(cause: unknown): EventsealError {
  return new EventsealError(
    'TRANSACTION_CONFLICT',
    'The database rolled the transaction back because it clashed with another. Run it again.',
    { cause },
  )
}

export function aborted(cause?: unknown): EventsealError {
  return new EventsealError(
    'TRANSACTION_ABORTED',
    'The transaction had already ended, so it was not committed. Let database errors out of the callback: catching one does not undo it.',
    { cause },
  )
}

export function noTransaction(cause?: unknown): EventsealError {
  return new EventsealError(
    'NO_TRANSACTION',
    'This needs an open transaction, and was given something else, or one that has ended. Pass the tx of service.transaction, or of a transaction that you began, not a pool or an ORM itself. And await each use of it: forEach does not.',
    { cause },
  )
}

export function misused(): EventsealError {
  return new EventsealError(
    'TRANSACTION_MISUSED',
    'This transaction ends with its callback: return to commit, or throw to roll back.',
  )
}

export function leaseLost(fence: Fence): EventsealError {
  return new EventsealError('LEASE_LOST', `Another process took over "${fence.name}"`)
}

export function returnedAfterEnd(callback: 'handler' | 'step'): EventsealError {
  return new EventsealError(
    'TRANSACTION_ABORTED',
    `The ${callback} returned after its transaction had ended. Do not commit, roll back, or swallow a database error`,
  )
}
