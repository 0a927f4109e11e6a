import type { EventEmitter } from 'node:events'
import type { Socket } from 'node:net'
import type { Client, ClientBase, ClientConfig, Pool, PoolClient } from 'pg'
import { serverError, statementFault, unavailable } from './errors.js'
import { type Session, send } from './session.js'
import { Watchdog, type Watched } from './watchdog.js'

const CONNECT_MS = 10_000
const PROBE_MS = 3000

/** Behind a pooler no process has the connection's pid, so any long statement of this role may be the one. */
const IS_RUNNING = `
  SELECT coalesce(
    bool_or(coalesce(state, 'hidden') NOT LIKE 'idle%') FILTER (WHERE pid = $1),
    bool_or(state NOT LIKE 'idle%' AND query_start < now() - interval '2 seconds')
      FILTER (WHERE usename = session_user AND datname = current_database() AND backend_type = 'client backend'),
    false) AS running
  FROM pg_stat_activity`

/** What pg has at run time, and leaves out of its types. */
interface ClientInternals extends Client {
  readonly processID: number
  readonly readyForQuery: boolean
  readonly _connecting: boolean
}
interface PoolInternals extends Pool {
  readonly Client: new (config: ClientConfig) => Client
  readonly _clients: readonly ClientInternals[]
}

export function ignore(): void {}

const losses = new WeakMap<EventEmitter, unknown>()

function noteLoss(this: EventEmitter, error: unknown): void {
  if (!losses.has(this)) losses.set(this, error)
}

/** Why a client's connection was lost. Its later statements say only that it was. */
export function lossOf(client: ClientBase): unknown {
  return losses.get(client)
}

/** pg throws an uncaught exception for a lost connection that has no listener. The next statement reports it anyway. */
function survive(emitter: EventEmitter): void {
  if (emitter.listenerCount('error', noteLoss) === 0) emitter.on('error', noteLoss)
}

export function socketOf(client: ClientBase): Socket {
  return (client as Client).connection.stream as Socket
}

/** A pg client as the watchdog sees it. */
export function watched(client: ClientBase, keepAlive?: () => void): Watched {
  const internals = client as ClientInternals
  const socket = socketOf(client)
  return {
    pid: internals.processID,
    awaitsAnswer: () => !internals.readyForQuery,
    progress: () => socket.bytesRead + socket.bytesWritten,
    giveUp: (error) => socket.destroy(error),
    keepAlive,
  }
}

/** The database behind the user's pool. The pool is borrowed, and never closed. */
export class Server {
  readonly address: string
  readonly watchdog = new Watchdog((pid) => this.#mayBeRunning(pid))
  readonly #pool: PoolInternals
  #waiting = 0
  #sweeper: NodeJS.Timeout | undefined

  constructor(pool: Pool) {
    this.#pool = pool as PoolInternals
    this.address = addressOf(this.newClient())
    survive(pool)
    if (!pool.listeners('acquire').includes(survive)) pool.on('acquire', survive)
  }

  /** Runs statements outside any transaction of the caller's. They commit together. */
  readonly run: Session = (...statements) => this.withClient((client) => send(client, statements))

  /** Lends a watched client to statements of the store's own. After an error the client is not used again. */
  async withClient<Result>(work: (client: PoolClient) => Promise<Result>): Promise<Result> {
    const client = await this.acquire()
    const connection = watched(client)
    this.watchdog.watch(connection)
    try {
      const result = await work(client)
      client.release()
      return result
    } catch (error) {
      const fault = socketOf(client).destroyed ? unavailable(this.address, error) : this.fault(error)
      client.release(true)
      throw fault
    } finally {
      this.watchdog.forget(connection)
    }
  }

  /** Waits as long as the pool is busy, but not for a server that accepts a connection and then says nothing. */
  async acquire(): Promise<PoolClient> {
    this.#waiting++
    this.#sweeper ??= this.#sweepLater([])
    try {
      return await this.#pool.connect()
    } catch (error) {
      throw unavailable(this.address, error)
    } finally {
      this.#waiting--
    }
  }

  /** A client with the pool's settings that is no part of the pool. The caller connects it, and closes it. */
  newClient(extra: ClientConfig & { replication?: 'database' } = {}): Client {
    const { options, Client } = this.#pool
    // The pool hides the password from a spread.
    const client = new Client({ ...options, password: options.password, connectionTimeoutMillis: CONNECT_MS, ...extra })
    survive(client)
    return client
  }

  fault(error: unknown): unknown {
    return statementFault(this.address, error)
  }

  /** By default a pool waits for a handshake without end, and a few such would fill it for good. */
  #sweepLater(suspects: readonly ClientInternals[]): NodeJS.Timeout {
    return setTimeout(() => {
      const patient = !this.#pool.options.connectionTimeoutMillis
      const connecting = patient ? this.#pool._clients.filter((client) => client._connecting) : []
      for (const client of connecting) {
        if (suspects.includes(client)) socketOf(client).destroy(new Error('it did not answer a new connection'))
      }
      this.#sweeper = this.#waiting > 0 ? this.#sweepLater(connecting) : undefined
    }, CONNECT_MS / 2).unref()
  }

  async #mayBeRunning(pid: number | undefined): Promise<boolean> {
    const client = this.newClient({ connectionTimeoutMillis: PROBE_MS, query_timeout: PROBE_MS })
    let reached = false
    try {
      await client.connect()
      reached = true
      const { rowCount } = await client.query(`SELECT FROM (${IS_RUNNING}) AS activity WHERE running`, [pid])
      return rowCount === 1
    } catch (error) {
      // A server that is too busy to say is still there.
      return reached || serverError(error) !== undefined
    } finally {
      hangUp(client)
    }
  }
}

/** Closes a client without waiting for a server that may never answer. */
export function hangUp(client: Client): void {
  client.end().catch(ignore)
  socketOf(client).destroy()
}

/** pg never settles a connect that `hangUp` has interrupted. */
export function connect(client: Client): Promise<unknown> {
  return new Promise((resolve, reject) => {
    client.once('end', () => reject(new Error('the connection was closed')))
    client.connect().then(resolve, reject)
  })
}

/** `user@host:port/database`, for messages. */
export function addressOf({ user, host, port, database }: Client): string {
  return `${user}@${host}:${port}/${database}`
}
