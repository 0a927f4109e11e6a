import { backoffMs } from '../../support/backoff.js'
import { systemEnvironment } from '../../support/environment.js'
import type { Delivery, SubscribeOptions } from '../broker.js'
import type { Health } from './health.js'

/** Consecutive messages of a partition, perhaps none, and the position after them. */
export interface Batch<Position> {
  readonly deliveries: Delivery[]
  readonly next: Position
}

/** How to read one partition. */
export interface Source<Position> {
  /** Where the group stands. */
  start(): Promise<Position>
  /** Goes on until `signal` aborts. While there is nothing to read, it gives an empty batch now and then. */
  read(from: Position, signal: AbortSignal): AsyncIterable<Batch<Position>>
  /** Moves the group on. */
  acknowledge(next: Position): void | Promise<void>
}

interface Reader {
  /** Aborts to read no further. */
  readonly reading: AbortController
  /** Aborts to tell the batch in hand. */
  readonly handling: AbortController
  done: Promise<void>
  state: 'reading' | 'drained' | 'lost'
}

/** The partitions that a subscriber owns, each delivered a batch at a time, and each at its own pace. */
export class Readers {
  readonly #options: SubscribeOptions
  readonly #health: Health
  readonly #onDrained: () => void
  readonly #readers = new Map<string, Reader>()
  #stopping = false

  /** @param onDrained Called when a partition has no batch in hand any more, and can be handed over. */
  constructor(options: SubscribeOptions, health: Health, onDrained: () => void) {
    this.#options = options
    this.#health = health
    this.#onDrained = onDrained
  }

  isDrained(name: string): boolean {
    return this.#readers.get(name)?.state === 'drained'
  }

  start<Position>(name: string, source: Source<Position>): void {
    this.drop(name)
    // A partition can be lost and won again while its old batch still runs.
    const earlier = this.#readers.get(name)?.done
    const reader: Reader = {
      reading: new AbortController(),
      handling: new AbortController(),
      done: Promise.resolve(),
      state: 'reading',
    }
    if (this.#stopping) reader.reading.abort()
    this.#readers.set(name, reader)
    reader.done = (async () => {
      await earlier
      await this.#run(name, source, reader)
      this.#health.pass(name)
      if (reader.state === 'lost') return
      reader.state = 'drained'
      this.#onDrained()
    })()
  }

  /** Lets the batch in hand finish, and reads no further. */
  drain(name: string): void {
    this.#readers.get(name)?.reading.abort()
  }

  /** The partition is another's now. */
  drop(name: string): void {
    const reader = this.#readers.get(name)
    if (!reader) return
    reader.state = 'lost'
    reader.reading.abort()
    reader.handling.abort()
  }

  /** Tells the batches in hand to finish, and waits for them. */
  async stop(): Promise<void> {
    this.#stopping = true
    const readers = [...this.#readers.values()]
    for (const { reading, handling } of readers) {
      reading.abort()
      handling.abort()
    }
    await Promise.all(readers.map(({ done }) => done))
  }

  async #run<Position>(name: string, source: Source<Position>, reader: Reader): Promise<void> {
    const { signal } = reader.reading
    let position: Position | undefined
    for (let failures = 0; !signal.aborted; ) {
      try {
        position ??= await source.start()
        for await (const { deliveries, next } of source.read(position, signal)) {
          // Emptied, or the suspended generators would keep each partition's last batch in memory.
          if (!(await this.#deliver(deliveries.splice(0), reader)) || reader.state === 'lost') return
          position = next
          await source.acknowledge(next)
          failures = 0
          this.#health.pass(name)
        }
      } catch (error) {
        if (signal.aborted) return
        // Leaders move and connections drop in normal running, so only a second failure is news.
        if (++failures > 1) this.#health.fail(name, error)
        await systemEnvironment.sleep(backoffMs(failures, 100, 2000), signal)
      }
    }
  }

  /** Offers the batch until it is taken, or reading ends. */
  async #deliver(deliveries: readonly Delivery[], { reading, handling }: Reader): Promise<boolean> {
    for (let failures = 1; !reading.signal.aborted; failures++) {
      try {
        if (deliveries.length > 0) await this.#options.onBatch(deliveries, handling.signal)
        return true
      } catch {
        await systemEnvironment.sleep(backoffMs(failures), reading.signal)
      }
    }
    return false
  }
}
