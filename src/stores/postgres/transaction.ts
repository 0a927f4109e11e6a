import type { PoolClient } from 'pg'
import { hasCode } from '../../contract/errors.js'
import { aborted, misused, noTransaction } from '../faults.js'
import type { NewEvent } from '../store.js'
import { callbackFault, unavailable } from './errors.js'
import { canFollowAtOnce, configOf, refuse } from './query-calls.js'
import { ignore, lossOf, type Server, socketOf, watched } from './server.js'
import { type Outcome, type Sql, send, writeAhead } from './session.js'

/** The server ends the transaction of a process that has frozen. A live one is kept open by the watchdog's pings. */
export const END_IF_FROZEN = "SET LOCAL idle_in_transaction_session_timeout = '8s'"
const BEGIN: readonly Sql[] = [{ text: 'BEGIN' }, { text: END_IF_FROZEN }]

/** Statements that could tell a deferred event from a written one. A false match only writes the events sooner. */
const NEEDS_EVENTS =
  /\b(savepoint|rollback|commit|abort|end\s*(;|$)|prepare|set\s+(local\s+)?role|search_path|eventseal_outbox)\b/i
const ENDS_TRANSACTION = /^\s*(commit|end|rollback|abort)(\s+(work|transaction))?\s*(;|$|and\b)/i

/** A transaction that the store began. */
export interface Owned {
  readonly isOpen: boolean
  run(...statements: Sql[]): Promise<Outcome>
  append(events: readonly NewEvent[]): Promise<void>
}

export type AppendSql = (events: readonly NewEvent[]) => Sql[]

/**
 * A transaction on a client of the pool, which adds one round trip to the callback's own. BEGIN goes out with the first
 * statement. Events wait, and go out with COMMIT in sorted order: so publishers cannot deadlock on their keys, and hold
 * them for no round trip.
 */
export class ClientTransaction implements Owned {
  readonly #server: Server
  readonly #client: PoolClient
  readonly #appendSql: AppendSql
  readonly #deferred: NewEvent[] = []
  #flushError: unknown
  #hasBegun = false
  #isOver = false
  /** As the server reports it: in a transaction, in one that has failed, or idle. */
  #status: 'T' | 'E' | 'I' | undefined

  constructor(server: Server, client: PoolClient, appendSql: AppendSql) {
    this.#server = server
    this.#client = client
    this.#appendSql = appendSql
  }

  get isOpen(): boolean {
    return !this.#isOver && (this.#status ?? 'T') === 'T'
  }

  get #hasEnded(): boolean {
    return this.#isOver || this.#status === 'I'
  }

  async run(...statements: Sql[]): Promise<Outcome> {
    if (this.#hasEnded) throw noTransaction()
    for (const { text } of statements) this.#flushBefore(text)
    return this.#send(statements)
  }

  async append(events: readonly NewEvent[]): Promise<void> {
    if (this.#hasEnded) throw noTransaction()
    for (const event of events) this.#deferred.push(event)
  }

  async perform<Result>(work: (tx: PoolClient) => Promise<Result>): Promise<Result> {
    const client = this.#client
    // An empty statement takes no snapshot, and is allowed in a transaction that has failed.
    const connection = watched(client, () => void client.query(';').catch(ignore))
    const onReady = ({ status }: { status: 'T' | 'E' | 'I' }): void => {
      // Until BEGIN has been answered, "idle" is the answer to something earlier.
      if (this.#status || status !== 'I') this.#status = status
    }
    // pg rejects a failed statement before the server has reported the new status.
    const onError = (): void => void (this.#hasBegun && onReady({ status: 'E' }))
    this.#server.watchdog.watch(connection)
    client.connection.on('readyForQuery', onReady).on('errorMessage', onError)
    let broken = false
    let inCallback = true
    try {
      const result = await work(this.#handle())
      inCallback = false
      await this.#commit()
      return result
    } catch (error) {
      this.#isOver = true
      // Whether ROLLBACK gets through tells this connection's loss from any other that the callback met.
      const lost = await client.query(this.#hasBegun ? 'ROLLBACK' : ';').then(ignore, (cause: unknown) => cause)
      const fault = this.#explain(inCallback ? callbackFault(error) : this.#server.fault(error))
      broken = lost !== undefined || hasCode(fault, 'STORE_UNAVAILABLE')
      if (lost === undefined || hasCode(fault, 'STORE_UNAVAILABLE')) throw fault
      throw unavailable(this.#server.address, lossOf(client) ?? lost)
    } finally {
      this.#server.watchdog.forget(connection)
      client.connection.off('readyForQuery', onReady).off('errorMessage', onError)
      client.release(broken)
    }
  }

  /** The client as the callback sees it. It stops working when the transaction ends, and the client moves on. */
  #handle(): PoolClient {
    const query = (...call: unknown[]): unknown => this.#query(call)
    return new Proxy(this.#client, {
      get: (client, name) => (name === 'query' ? query : name === 'release' ? ignore : Reflect.get(client, name)),
    })
  }

  async #commit(): Promise<void> {
    if (this.#hasEnded) throw aborted()
    this.#isOver = true
    if (!this.#hasBegun && this.#deferred.length === 0) return
    const { command } = await this.#send([...this.#takeDeferred(), { text: 'COMMIT' }])
    if (command !== 'COMMIT') throw aborted()
  }

  /** The callback never saw the error of an early write, only that the transaction had failed. */
  #explain(fault: unknown): unknown {
    return hasCode(fault, 'TRANSACTION_ABORTED') && this.#flushError ? this.#server.fault(this.#flushError) : fault
  }

  #query(call: unknown[]): unknown {
    const client = this.#client
    const { text } = configOf(call)
    if (this.#hasEnded) return refuse(call, noTransaction())
    if (text !== undefined && ENDS_TRANSACTION.test(text)) return refuse(call, misused())
    this.#flushBefore(text)
    if (!this.#hasBegun && canFollowAtOnce(client, call)) {
      this.#hasBegun = true
      client.connection.stream.cork()
      writeAhead(client.connection, BEGIN)
      const results: Promise<Outcome[]> = Reflect.apply(client.query, client, call)
      client.connection.stream.uncork()
      return results.then((all) => all.at(-1))
    }
    if (!this.#hasBegun) {
      this.#hasBegun = true
      // If BEGIN fails, what is queued behind it must not run on its own.
      client.query(`BEGIN; ${END_IF_FROZEN}`, (error) => error && socketOf(client).destroy(error))
    }
    return Reflect.apply(client.query, client, call)
  }

  #send(statements: Sql[]): Promise<Outcome> {
    const all = this.#hasBegun ? statements : [...BEGIN, ...statements]
    this.#hasBegun = true
    return send(this.#client, all)
  }

  #takeDeferred(): Sql[] {
    return this.#deferred.length > 0 ? this.#appendSql(this.#deferred.splice(0)) : []
  }

  /**
   * Deferred events are always newer than the last savepoint. So if writing them fails, the transaction can only be
   * rolled back to a point before them, and they are rightly gone.
   */
  #flushBefore(text: string | undefined): void {
    if (this.#deferred.length === 0 || (text !== undefined && !NEEDS_EVENTS.test(text))) return
    this.#flushError = undefined
    this.#send(this.#takeDeferred()).catch((error: unknown) => {
      this.#flushError = error
    })
  }
}
