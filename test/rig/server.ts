import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { freePort } from './ports.js'
import type { Kind } from './programs.js'
import { type Recipe, recipes, type Settings } from './recipes.js'

const START_LIMIT_MS = 150_000

/** Kills the server and removes its data once this process is gone, however it went: the pipe then closes. */
function guard(server: ChildProcess, signal: string, dir: string) {
  const script = 'read _; kill -s "$1" "$2"; sleep 1; rm -rf "$3"'
  const args = ['-c', script, 'guard', signal.replace('SIG', ''), String(server.pid), dir]
  const watcher = spawn('sh', args, { detached: true, stdio: ['pipe', 'ignore', 'ignore'] })
  server.once('exit', () => watcher.kill('SIGKILL'))
}

/** A real server on loopback, with its data in the system's temp folder. Its address outlasts restarts. */
export class Server {
  readonly address: string
  readonly #recipe: Recipe
  readonly #dir: string
  #settings: Settings = {}
  #process: ChildProcess | undefined

  constructor(recipe: Recipe, dir: string) {
    this.address = recipe.address
    this.#recipe = recipe
    this.#dir = dir
  }

  get pid() {
    return this.#process?.pid
  }

  /** Starts it on the data that it has, with `settings` added to those it had. Resolves when it takes work. */
  async start(settings: Settings = {}) {
    this.#settings = { ...this.#settings, ...settings }
    const [program, ...args] = this.#recipe.command(this.#settings)
    const logFile = join(this.#dir, 'server.log')
    const log = openSync(logFile, 'a')
    const child = spawn(program, args, {
      ...this.#recipe.user,
      cwd: this.#dir,
      detached: true,
      stdio: ['ignore', log, log],
    })
    closeSync(log)
    await once(child, 'spawn')
    this.#process = child.once('exit', () => {
      this.#process = undefined
    })
    guard(child, this.#recipe.crashSignal, this.#dir)
    for (const deadline = Date.now() + START_LIMIT_MS; ; await sleep(100)) {
      try {
        return void (await this.#recipe.probe())
      } catch (cause) {
        if (this.#process && Date.now() < deadline) continue
        throw new Error(`${program} did not start:\n${readFileSync(logFile, 'utf8').slice(-3000)}`, { cause })
      }
    }
  }

  /** Crashes it. Its data stays. */
  kill() {
    return this.#end(this.#recipe.crashSignal)
  }

  /** Shuts it down cleanly and starts it again. */
  async restart(settings?: Settings) {
    await this.#end(this.#recipe.stopSignal)
    await this.start(settings)
  }

  /** Ends it and deletes its data. */
  async remove() {
    await this.kill()
    rmSync(this.#dir, { recursive: true, force: true })
  }

  async #end(signal: NodeJS.Signals) {
    if (this.#process?.kill(signal)) await once(this.#process, 'exit')
  }
}

/** Starts a server of the caller's own. For Kafka, the setting `listeners` adds to the plain one. */
export async function startServer(kind: Kind, settings: Settings = {}) {
  const dir = mkdtempSync(join(tmpdir(), `eventseal-${kind}-`))
  let server: Server | undefined
  try {
    server = new Server(await recipes[kind](dir, await freePort(), settings), dir)
    await server.start(settings)
    return server
  } catch (error) {
    await server?.kill()
    rmSync(dir, { recursive: true, force: true })
    throw error
  }
}
