import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { SERVICES, type ServiceName, type Settings } from './settings.js'

export interface Request {
  readonly method: string
  readonly path: string
  readonly body?: object
  readonly headers?: Record<string, string>
}

const REQUEST_TIMEOUT_MS = 30_000

/** The three services, each in its own process. */
export class Cluster {
  readonly #settings: Settings
  readonly #log: 'inherit' | number
  readonly #processes = new Map<ServiceName, ChildProcess>()
  #port = 0

  /** The services' logs go to standard error, or to the file with the descriptor `log`. */
  constructor(settings: Settings, log: 'inherit' | number = 'inherit') {
    this.#settings = settings
    this.#log = log
  }

  get url(): string {
    return `http://127.0.0.1:${this.#port}`
  }

  async start(names: readonly ServiceName[] = SERVICES): Promise<void> {
    await Promise.all(names.map((name) => this.#fork(name)))
  }

  /** Ends a service as a crash would. */
  kill(name: ServiceName): Promise<void> {
    return this.#end(name, (child) => child.kill('SIGKILL'))
  }

  async stop(): Promise<void> {
    await Promise.all(SERVICES.map((name) => this.#end(name, (child) => child.disconnect())))
  }

  async request({ method, path, body, headers }: Request): Promise<{ status: number; body: Record<string, unknown> }> {
    // A service that has frozen would otherwise keep the request waiting for ever.
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS)
    const response = await fetch(this.url + path, { method, headers, signal, body: body && JSON.stringify(body) })
    return { status: response.status, body: (await response.json()) as Record<string, unknown> }
  }

  #fork(name: ServiceName): Promise<void> {
    const child = fork(fileURLToPath(new URL('./process.ts', import.meta.url)), [name], {
      execArgv: ['--import', 'tsx'],
      env: { ...process.env, TRIPS_SETTINGS: JSON.stringify(this.#settings) },
      stdio: ['ignore', 'ignore', this.#log, 'ipc'],
    })
    this.#processes.set(name, child)
    return new Promise((resolve, reject) => {
      child.once('exit', () => reject(new Error(`The ${name} service stopped before it was ready`)))
      child.once('message', ({ port }: { port?: number }) => {
        this.#port = port ?? this.#port
        resolve()
      })
    })
  }

  async #end(name: ServiceName, how: (child: ChildProcess) => unknown): Promise<void> {
    const child = this.#processes.get(name)
    this.#processes.delete(name)
    if (!child?.connected) return
    how(child)
    await once(child, 'exit')
  }
}
