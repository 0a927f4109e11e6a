/// <reference path="./untyped.d.ts" />
import kafkajs, { type KafkaConfig } from 'kafkajs'
import KafkaJsConnection, { type Exchange, type Versions } from 'kafkajs/src/network/connection.js'
import defaultSocketFactory from 'kafkajs/src/network/socketFactory.js'
import apiKeys from 'kafkajs/src/protocol/requests/apiKeys.js'
import protocol from 'kafkajs/src/protocol/requests/index.js'
import { EventsealError, messageOf } from '../../../contract/errors.js'
import { integer, text } from './primitives.js'
import type { Endpoint, Replies } from './replies.js'

export type ConnectionOptions = KafkaConfig & { clientId: string; connectionTimeout: number; requestTimeout: number }

/** Leaves error codes in a reply, where kafkajs would throw the first and lose which partition it was for. */
function unparsed({ request, response }: Exchange): Exchange {
  return { request, response: { decode: response.decode, parse: (decoded) => decoded } }
}

/** One kafkajs connection, with TLS and SASL as configured. Its first failure ends it for good. */
export class Connection {
  readonly #address: string
  readonly #options: ConnectionOptions
  readonly #inner: KafkaJsConnection
  readonly #opened: Promise<Versions>
  readonly #waiting = new Set<(error: Error) => void>()
  #failure: Error | undefined

  constructor({ host, port }: Endpoint, options: ConnectionOptions) {
    this.#address = `${host}:${port}`
    this.#options = options
    this.#inner = new KafkaJsConnection({
      host,
      port,
      clientId: options.clientId,
      ssl: options.ssl,
      // kafkajs writes to this object.
      sasl: options.sasl && { ...options.sasl },
      socketFactory: options.socketFactory ?? defaultSocketFactory(),
      connectionTimeout: options.connectionTimeout,
      reauthenticationThreshold: options.reauthenticationThreshold,
      logger: new kafkajs.Kafka({ ...options, logLevel: options.logLevel ?? kafkajs.logLevel.NOTHING }).logger(),
      // Its own check polls ten times a second, and leaves a dead socket in use.
      enforceRequestTimeout: false,
    })
    // Left alone, an empty queue re-arms this timer every millisecond.
    const queue = this.#inner.requestQueue
    const schedule = queue.scheduleCheckPendingRequests.bind(queue)
    queue.scheduleCheckPendingRequests = (): void => void (queue.pending.length > 0 && schedule())
    this.#opened = this.#within(options.connectionTimeout + (options.authenticationTimeout ?? 0), () => this.#open())
    this.#opened.catch(() => {})
  }

  get ended(): boolean {
    return this.#failure !== undefined
  }

  /** Sends a request in the newest version that both sides know. The caller reads the reply's error codes. */
  async call<Api extends keyof Replies>(api: Api, fields: object, timeoutMs?: number): Promise<Replies[Api]> {
    const build = protocol.lookup(await this.#opened)(apiKeys[api], protocol.requests[api])
    return this.exchange(build(fields), timeoutMs) as Promise<Replies[Api]>
  }

  async exchange(exchange: Exchange, timeoutMs = this.#options.requestTimeout): Promise<unknown> {
    await this.#opened
    return this.#within(timeoutMs, () => this.#inner.send(unparsed(exchange)))
  }

  /** Writes a body as it is, where kafkajs would copy it twice. The parts must not change until this settles. */
  async exchangeEncoded({ request, response }: Exchange, body: readonly Buffer[]): Promise<unknown> {
    await this.#opened
    return this.#within(this.#options.requestTimeout, async () => {
      const inner = this.#inner
      // Renews a SASL session that is about to expire.
      await inner.authenticate()
      const correlationId = inner.nextCorrelationId()
      const header = [integer(2, request.apiKey), integer(2, request.apiVersion), integer(4, correlationId)]
      const parts = [...header, ...text(this.#options.clientId), ...body]
      const size = parts.reduce((sum, part) => sum + part.length, 0)
      const sendRequest = (): void => {
        inner.socket?.cork()
        for (const part of [integer(4, size), ...parts]) inner.socket?.write(part)
        inner.socket?.uncork()
      }
      const { payload } = await new Promise<{ payload: Buffer }>((resolve, reject) =>
        inner.requestQueue.push({ entry: { correlationId, resolve, reject }, expectResponse: true, sendRequest }),
      )
      const reply = (await response.decode(payload)) as { clientSideThrottleTime: number }
      inner.requestQueue.maybeThrottle(reply.clientSideThrottleTime)
      return reply
    })
  }

  /** Rejects the requests in flight. */
  close(cause: unknown = new Error('the connection was closed')): void {
    if (this.#failure) return
    const advice = 'Check that it is up, and the options brokers, ssl and sasl.'
    const message = `Cannot use Kafka at ${this.#address}: ${messageOf(cause).replace(/\.$/, '')}. ${advice}`
    this.#failure = new EventsealError('BROKER_UNAVAILABLE', message, { cause })
    for (const reject of this.#waiting) reject(this.#failure)
    this.#inner.rejectRequests(this.#failure)
    this.#inner.requestQueue.destroy()
    // The error makes kafkajs clear its timer for connecting.
    this.#inner.socket?.destroy(this.#failure)
  }

  async #open(): Promise<Versions> {
    const inner = this.#inner
    const connecting = inner.connect()
    // A request's timer holds the process open, so an idle socket need not.
    inner.socket?.unref()
    await connecting
    inner.socket?.setNoDelay()
    for (const event of ['end', 'close']) inner.socket?.once(event, () => this.close(new Error('it hung up')))
    const reply = await inner.send(protocol.requests.ApiVersions.protocol({ version: 2 })({}))
    const { apiVersions } = reply as { apiVersions: { apiKey: number; maxVersion: number }[] }
    const versions = Object.fromEntries(apiVersions.map((api) => [api.apiKey, api]))
    inner.setVersions(versions)
    inner.setSupportAuthenticationProtocol(true)
    await inner.authenticate()
    return versions
  }

  #within<Result>(timeoutMs: number, work: () => Promise<Result>): Promise<Result> {
    if (this.#failure) return Promise.reject(this.#failure)
    const timer = setTimeout(() => this.close(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs)
    let abandon: (error: Error) => void
    return new Promise<Result>((resolve, reject) => {
      abandon = reject
      this.#waiting.add(reject)
      work().then(resolve, (cause) => this.close(cause))
    }).finally(() => {
      clearTimeout(timer)
      this.#waiting.delete(abandon)
    })
  }
}
