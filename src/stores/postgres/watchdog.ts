const TICK_MS = 1000
/** After this many ticks with no answer to a statement, the server is asked about it. */
const SILENT_TICKS = 4

/** A connection in use. */
export interface Watched {
  /** The server process, as the connection knows it. Behind a pooler it names none. */
  readonly pid?: number
  awaitsAnswer(): boolean
  /** Changes whenever the connection shows life. */
  progress(): number
  /** Called when the connection has been idle for a tick. */
  keepAlive?(): void
  giveUp(error: Error): void
}

interface State {
  progress: number
  silentTicks: number
  denials: number
  asking: boolean
}

/**
 * Keeps idle transactions alive, and tells a slow statement from a connection that has gone silent. A deadline could not:
 * so it asks the server, over a new connection, whether the statement is still running.
 */
export class Watchdog {
  readonly #mayBeRunning: (pid: number | undefined) => Promise<boolean>
  readonly #watched = new Map<Watched, State>()
  #timer: NodeJS.Timeout | undefined

  constructor(mayBeRunning: (pid: number | undefined) => Promise<boolean>) {
    this.#mayBeRunning = mayBeRunning
  }

  watch(connection: Watched): void {
    this.#watched.set(connection, { progress: -1, silentTicks: 0, denials: 0, asking: false })
    this.#timer ??= setInterval(() => this.#tick(), TICK_MS).unref()
  }

  forget(connection: Watched): void {
    this.#watched.delete(connection)
  }

  #tick(): void {
    if (this.#watched.size === 0) {
      clearInterval(this.#timer)
      this.#timer = undefined
    }
    for (const [connection, state] of this.#watched) {
      const progress = connection.progress()
      if (progress !== state.progress) Object.assign(state, { progress, silentTicks: 0, denials: 0 })
      else if (!connection.awaitsAnswer()) connection.keepAlive?.()
      else if (++state.silentTicks >= SILENT_TICKS && !state.asking) void this.#ask(connection, state)
    }
  }

  async #ask(connection: Watched, state: State): Promise<void> {
    const { progress } = state
    state.asking = true
    const mayBeRunning = await this.#mayBeRunning(connection.pid)
    state.asking = false
    if (!this.#watched.has(connection) || connection.progress() !== progress) return
    if (mayBeRunning) Object.assign(state, { silentTicks: 0, denials: 0 })
    // One denial can be an answer that is still on its way.
    else if (++state.denials === 2) connection.giveUp(new Error('the connection went silent'))
  }
}
