import { setTimeout as sleep } from 'node:timers/promises'
import { backoffMs } from '../../support/backoff.js'
import { connect, hangUp, ignore, type Server, watched } from './server.js'

const CHANNEL = 'eventseal'
/** The least time between two notifications from one process. Those that fall between them go out as one. */
const GAP_MS = 10

/** Wakes the relay in another process. Nothing depends on it: a relay that hears nothing still polls. */
export class Wakeups {
  readonly #server: Server
  readonly #due = new Set<string>()
  #sending: Promise<void> | undefined

  constructor(server: Server) {
    this.#server = server
  }

  notify(source: string): void {
    this.#due.add(source)
    this.#sending ??= this.#send()
  }

  /** Listens on a connection outside the pool, and makes it again whenever it is lost. */
  listen(source: string, wake: () => void): () => Promise<void> {
    const stop = new AbortController()
    const listening = (async (): Promise<void> => {
      for (let failures = 1; !stop.signal.aborted; failures++) {
        if (await this.#listenOnce(source, wake, stop.signal)) failures = 1
        await sleep(backoffMs(failures), undefined, { signal: stop.signal }).catch(ignore)
      }
    })()
    return () => {
      stop.abort()
      return listening
    }
  }

  /** Resolves once no notification is waiting to go out. */
  async flush(): Promise<void> {
    await this.#sending
  }

  async #send(): Promise<void> {
    while (this.#due.size > 0) {
      const statements = [...this.#due].map((source) => ({
        text: `SELECT pg_notify('${CHANNEL}', $1)`,
        values: [source],
      }))
      this.#due.clear()
      await Promise.all([this.#server.run(...statements).catch(ignore), sleep(GAP_MS)])
    }
    this.#sending = undefined
  }

  /** Resolves when the connection ends, and says whether it ever listened. */
  async #listenOnce(source: string, wake: () => void, signal: AbortSignal): Promise<boolean> {
    const client = this.#server.newClient()
    const close = (): void => hangUp(client)
    const ended = new Promise((resolve) => client.once('end', resolve))
    signal.addEventListener('abort', close)
    client.on('notification', ({ payload }) => payload === source && wake())
    try {
      await connect(client)
      const connection = watched(client, () => void client.query(';').catch(ignore))
      this.#server.watchdog.watch(connection)
      void ended.then(() => this.#server.watchdog.forget(connection))
      await client.query(`LISTEN ${CHANNEL}`)
      // Whatever was published while nobody listened.
      wake()
      await ended
      return true
    } catch {
      return false
    } finally {
      signal.removeEventListener('abort', close)
      close()
    }
  }
}
