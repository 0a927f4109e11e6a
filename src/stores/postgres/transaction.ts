import type { PoolClient } from 'pg'
import { hasCode } from '../../contract/errors.js'
import { aborted, misused, noTransaction } from '../faults.js'
import type { NewEvent } from '../store.js'
import { callbackFault, unavailable } from './errors.js'
import { ignore, lossOf, type Server, watched } from './server.js'
import { type Outcome, type Sql, send } from './session.js'

/** The server ends the transaction of a process that has frozen. A live one is kept open by the watchdog's pings. */
export const END_IF_FROZEN = "SET LOCAL idle_in_transaction_session_timeout = '8s'"

/** Statements that could tell a deferred event from a written one. A false match only writes the events sooner. */
const NEEDS_EVENTS = /\b(savepoint|rollback|commit|abort|end\s*(;|$)|prepare|role|search_path|eventseal_outbox)\b/i
const ENDS_TRANSACTION = /^\s*(commit|end|rollback|abort)(\s+(work|transaction))?\s*(;|$|and\b)/i

/** A transaction that the store began. */
export interface Owned {
  readonly isOpen: boolean
  run(...statements: Sql[]): Promise<Outcome>
  append(events: readonly NewEvent[]): Promise<void>
}

export type AppendSql = (events: readonly NewEvent[]) => Sql

/**
 * A transaction on a client of the pool. Events wait, and go out with COMMIT as one sorted statement: so publishers
 * cannot deadlock on their keys, and hold them for no round trip.
 */
export class ClientTransaction implements Owned {
  /** The client as the callback sees it. It stops working when the transaction ends, and the client moves on. */
  readonly tx: PoolClient
  readonly #server: Server
  readonly #client: PoolClient
  readonly #appendSql: AppendSql
  #deferred: NewEvent[] = []
  #flushError: unknown
  #ended = false
  /** pg rejects a failed statement before it learns the new status. */
  #justFailed = false
  readonly #onError = (): void => {
    this.#justFailed = true
    this.#client.connection.once('readyForQuery', () => {
      this.#justFailed = false
    })
  }

  constructor(server: Server, client: PoolClient, appendSql: AppendSql) {
    this.#server = server
    this.#client = client
    this.#appendSql = appendSql
    this.tx = Object.create(client)
    this.tx.query = ((...query: unknown[]) => this.#query(query)) as PoolClient['query']
    this.tx.release = ignore
  }

  get isOpen(): boolean {
    return !this.#hasEnded && !this.#justFailed && this.#client.getTransactionStatus?.() !== 'E'
  }

  /** Early releases of pg 8 do not report the status. */
  get #hasEnded(): boolean {
    return this.#ended || this.#client.getTransactionStatus?.() === 'I'
  }

  async run(...statements: Sql[]): Promise<Outcome> {
    if (this.#hasEnded) throw noTransaction()
    for (const { text } of statements) this.#flushBefore(text)
    return send(this.#client, statements)
  }

  async append(events: readonly NewEvent[]): Promise<void> {
    if (this.#hasEnded) throw noTransaction()
    for (const event of events) this.#deferred.push(event)
  }

  async perform<Result>(work: (tx: PoolClient) => Promise<Result>): Promise<Result> {
    const client = this.#client
    // An empty statement takes no snapshot, and is allowed in a transaction that has failed.
    const connection = watched(client, () => void client.query(';').catch(ignore))
    this.#server.watchdog.watch(connection)
    client.connection.on('errorMessage', this.#onError)
    let broken = false
    let inCallback = false
    try {
      await client.query(`BEGIN; ${END_IF_FROZEN}`)
      inCallback = true
      const result = await work(this.tx)
      inCallback = false
      await this.#commit()
      return result
    } catch (error) {
      this.#ended = true
      // Whether ROLLBACK gets through tells this connection's loss from any other that the callback met.
      const lost = await client.query('ROLLBACK').then(ignore, (cause: unknown) => cause)
      const fault = this.#explain(inCallback ? callbackFault(error) : this.#server.fault(error))
      broken = lost !== undefined || hasCode(fault, 'STORE_UNAVAILABLE')
      if (lost === undefined || hasCode(fault, 'STORE_UNAVAILABLE')) throw fault
      throw unavailable(this.#server.address, lossOf(client) ?? lost)
    } finally {
      this.#server.watchdog.forget(connection)
      client.connection.off('errorMessage', this.#onError)
      client.release(broken)
    }
  }

  async #commit(): Promise<void> {
    if (this.#hasEnded) throw aborted()
    this.#ended = true
    const events = this.#deferred.length > 0 ? [this.#appendSql(this.#deferred)] : []
    const { command } = await send(this.#client, [...events, { text: 'COMMIT' }])
    if (command !== 'COMMIT') throw aborted()
  }

  /** The callback never saw the error of an early write, only that the transaction had failed. */
  #explain(fault: unknown): unknown {
    return hasCode(fault, 'TRANSACTION_ABORTED') && this.#flushError ? this.#server.fault(this.#flushError) : fault
  }

  #query(query: unknown[]): unknown {
    const [first] = query
    const text = typeof first === 'string' ? first : (first as Partial<Sql> | undefined)?.text
    if (this.#ended) return refuse(query, noTransaction())
    if (text !== undefined && ENDS_TRANSACTION.test(text)) return refuse(query, misused())
    this.#flushBefore(text)
    return Reflect.apply(this.#client.query, this.#client, query)
  }

  /**
   * Deferred events are always newer than the last savepoint. So if writing them fails, the transaction can only be
   * rolled back to a point before them, and they are rightly gone.
   */
  #flushBefore(text: string | undefined): void {
    if (this.#deferred.length === 0 || (text !== undefined && !NEEDS_EVENTS.test(text))) return
    this.#client.query(this.#appendSql(this.#deferred.splice(0))).then(
      () => {
        this.#flushError = undefined
      },
      (error: unknown) => {
        this.#flushError = error
      },
    )
  }
}

/** Fails a call of `query` in whichever style it was made. */
function refuse(query: unknown[], error: Error): Promise<never> | undefined {
  const callback = query.at(-1)
  if (typeof callback === 'function') return void process.nextTick(callback, error)
  if (typeof (query[0] as { submit?: unknown } | undefined)?.submit === 'function') throw error
  return Promise.reject(error)
}
