import type { Process } from './tasks.js'

export interface Timer {
  readonly dueAt: number
  /** What waits, for the report on a scenario that does not settle. None for a poll, which keeps nothing running. */
  readonly label?: string
  readonly process?: Process
  fire(): void
}

const START = Date.UTC(2030, 0, 1)

/** A clock that moves only when it is told to. */
export class VirtualClock {
  now = START
  readonly #timers = new Set<Timer>()
  #ids = 0

  get elapsedMs(): number {
    return this.now - START
  }

  /** The timers that something waits for, soonest first. */
  get awaited(): Timer[] {
    return [...this.#timers].filter(({ label }) => label !== undefined).sort((a, b) => a.dueAt - b.dueAt)
  }

  /** A version 7 UUID that depends only on the time and on how many came before it. */
  newId(): string {
    const time = this.now.toString(16).padStart(12, '0')
    return `${time.slice(0, 8)}-${time.slice(8)}-7000-8000-${(++this.#ids).toString(16).padStart(12, '0')}`
  }

  set(timer: Timer): void {
    this.#timers.add(timer)
  }

  /** Gives false if the timer had already fired. */
  cancel(timer: Timer): boolean {
    return this.#timers.delete(timer)
  }

  forget(process: Process): void {
    for (const timer of this.#timers) if (timer.process === process) this.#timers.delete(timer)
  }

  /** Moves on to `time`, never back, and fires what is then due. Polls may be left for the next move. */
  moveTo(time: number, withPolls = true): void {
    this.now = Math.max(this.now, Math.ceil(time))
    const due: Timer[] = []
    for (const timer of this.#timers)
      if (timer.dueAt <= this.now && (withPolls || timer.label !== undefined)) due.push(timer)
    for (const timer of due.sort((a, b) => a.dueAt - b.dueAt)) if (this.#timers.delete(timer)) timer.fire()
  }
}
