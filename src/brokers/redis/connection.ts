import { createHash } from 'node:crypto'
import type { Redis, RedisOptions } from 'ioredis'
import { EventsealError, messageOf } from '../../contract/errors.js'
import { optionalPeer } from '../../support/optional-peer.js'
import { invalidOption } from '../../support/settings.js'
import { SCRIPTS, type Script } from './scripts.js'

export type Argument = string | number

/** At its defaults ioredis queues commands while offline, waits for ever, and sends again what had no reply. */
const FAIL_FAST = {
  lazyConnect: true,
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  retryStrategy: () => null,
  enableReadyCheck: false,
  disconnectTimeout: 1,
  keyPrefix: '',
} satisfies RedisOptions

const DIGESTS = new Map(
  Object.entries(SCRIPTS).map(([name, lua]) => [name, createHash('sha1').update(lua).digest('hex')]),
)

/** Checks the URL, and gives a way to make connections to it. */
export function connector(url: string, options: RedisOptions): () => Connection {
  const text = String(url ?? '').trim()
  const full = text.includes('://') ? text : `redis://${text}`
  const parsed = URL.canParse(full) ? new URL(full) : undefined
  if (!parsed?.hostname || !/^rediss?:$/.test(parsed.protocol) || !/^\/?\d*$/.test(parsed.pathname) || parsed.hash) {
    // The URL is left out, since it may hold a password.
    const form = 'redis://[user:password@]host:port[/database], or rediss:// for TLS, with the password percent-encoded'
    throw invalidOption(`redisBroker: the URL must have the form ${form}.`)
  }
  const { Redis } = optionalPeer<typeof import('ioredis')>('ioredis', 'redisBroker')
  const settings = { connectTimeout: 5000, commandTimeout: 5000, ...options, ...FAIL_FAST }
  return () => new Connection(parsed.host, () => new Redis(parsed.href, settings))
}

/** A connection that is made on first use, and made anew after it fails. */
export class Connection {
  readonly #address: string
  readonly #create: () => Redis
  #current: { client: Redis; ready: Promise<unknown> } | undefined
  #closed = false

  constructor(address: string, create: () => Redis) {
    this.#address = address
    this.#create = create
  }

  /** @param subject What the work is on, such as `the topic "orders"`. */
  async use<Result>(subject: string, work: (client: Redis) => Promise<Result>): Promise<Result> {
    if (this.#closed) throw new EventsealError('BROKER_UNAVAILABLE', 'The connection to Redis was closed.')
    if (!this.#current || this.#current.client.status === 'end') this.#current = this.#connect()
    const current = this.#current
    let connected = false
    try {
      await current.ready
      connected = true
      return await work(current.client)
    } catch (error) {
      // ioredis's errors carry the command's arguments, passwords and payloads included, so only the text is passed on.
      const reason = messageOf(error).replace(/,? with args.*|\.$/s, '')
      if (connected && (error as Error).name === 'ReplyError' && !/^(READONLY|LOADING|MASTERDOWN)/.test(reason)) {
        throw new EventsealError('BROKER_REFUSED', `Redis refused ${subject}: ${reason}.`)
      }
      if (this.#current === current) this.#current = undefined
      current.client.disconnect()
      const advice = 'Check that it is up, and the URL.'
      throw new EventsealError('BROKER_UNAVAILABLE', `Cannot use Redis at ${this.#address}: ${reason}. ${advice}`)
    }
  }

  /** Runs a script. Text in its reply comes as bytes. */
  run<Reply>(subject: string, script: Script, keys: readonly string[], args: readonly Argument[]): Promise<Reply> {
    const evaluate = (client: Redis, command: string, what: string): Promise<unknown> =>
      client.callBuffer(command, [what, keys.length as Argument].concat(keys, args))
    return this.use(subject, (client) =>
      evaluate(client, 'evalsha', DIGESTS.get(script) as string).catch((error) => {
        if (messageOf(error).startsWith('NOSCRIPT')) return evaluate(client, 'eval', SCRIPTS[script])
        throw error
      }),
    ) as Promise<Reply>
  }

  close(): void {
    this.#closed = true
    this.#current?.client.disconnect()
  }

  #connect(): { client: Redis; ready: Promise<unknown> } {
    const client = this.#create()
    // The reason comes as an event, and after some, such as a wrong database number, ioredis would carry on.
    const ready = new Promise((resolve, reject) => {
      client.on('error', reject)
      // ioredis 5 says that it is ready before its login is answered, so wait for one more answer.
      const answered = client.connect().then(() => client.ping())
      answered.then(resolve, (error) => (messageOf(error).startsWith('NOPERM') ? resolve(undefined) : reject(error)))
    })
    return { client, ready }
  }
}
