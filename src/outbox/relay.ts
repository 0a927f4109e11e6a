import { hasCode } from '../contract/errors.js'
import { Lease } from '../runtime/lease.js'
import type { Running, Runtime } from '../runtime/runtime.js'
import type { Feed, FeedOptions, Fence } from '../stores/store.js'
import { expectingMs } from '../support/backoff.js'
import { type Loop, soonest } from '../support/environment.js'
import { pollingFeed } from './polling-feed.js'
import { RelayLanes } from './relay-lanes.js'
import { Safekeeping } from './safekeeping.js'
import { Sender } from './sender.js'

export interface RelayOptions {
  /** Reads PostgreSQL's write-ahead log or MongoDB's change stream, in place of polling. Default false. */
  cdc?: boolean
  /** The most events in one send. Default 2,000. */
  batchSize?: number
  /** How often an idle relay looks for events that nothing told it of. Default 200. */
  pollMs?: number
  /** How long a dead relay's role stays vacant. Default 5,000. */
  leaseMs?: number
}

const MAX_BATCH_BYTES = 4 * 2 ** 20

/** One stretch of holding the lease without a failure. */
interface Term<Tx> {
  readonly fence: Fence
  readonly feed: Feed
  readonly lanes: RelayLanes<Tx>
  readonly safekeeping: Safekeeping<Tx> | undefined
  /** The last batch is marked while the next is read and sent. */
  marking?: Promise<void>
  isMarking?: boolean
}

/** Sends a service's outbox to the broker. Of all the service's relays, one works and the others stand by. */
export class Relay<Tx> implements Running {
  readonly #runtime: Runtime<Tx>
  readonly #options: RelayOptions
  readonly #lease: Lease
  readonly #sender: Sender
  readonly #loop: Loop
  readonly #heartbeat: Loop
  readonly #stopListening: (() => Promise<void>) | undefined
  #term: Term<Tx> | undefined
  #expectedAt = Number.NEGATIVE_INFINITY

  constructor(runtime: Runtime<Tx>, options: RelayOptions) {
    const { name, store, broker, environment, monitor } = runtime
    this.#runtime = runtime
    this.#options = options
    this.#lease = new Lease(store.rows(), `relay ${name}`, options.leaseMs ?? 5000, () => environment.now())
    this.#sender = new Sender(broker)
    this.#loop = monitor.loop({ name: 'relay', pollMs: options.pollMs ?? 200, step: () => this.#step() })
    // A slow send must not cost the lease, or two relays could take it from each other for ever.
    this.#heartbeat = monitor.loop({
      name: 'relay lease',
      pollMs: this.#lease.renewEveryMs,
      step: () => this.#lease.hold().then(() => undefined),
    })
    broker.checkDurability?.().then(
      (warning) => warning && runtime.logger.warn({ service: name, part: 'relay' }, warning),
      // An outage shows in the first send, and a user may lack the right to ask.
      () => {},
    )
    this.#stopListening = options.cdc ? undefined : store.listen?.(name, () => this.expect())
  }

  /** True while this relay is the one that works. */
  get isWorking(): boolean {
    return this.#term !== undefined
  }

  wake(): void {
    this.#loop.wake()
  }

  /** Looks often for a while, for events whose transaction is about to commit. */
  expect(): void {
    this.#expectedAt = this.#runtime.environment.now()
    this.wake()
  }

  /** Looks at once for parked events that were replayed or discarded. */
  lookAtLanes(): void {
    this.#term?.lanes.look()
    this.wake()
  }

  async stop(): Promise<void> {
    await Promise.all([this.#loop.stop(), this.#stopListening?.()])
    // One more batch takes along what was committed just before the stop. Whatever fails here waits for the next relay.
    if (this.#runtime.monitor.isWorking('relay')) await Promise.allSettled([this.#step()])
    await this.#heartbeat.stop()
    await this.#endTerm()
    await Promise.allSettled([this.#lease.release()])
  }

  async #step(): Promise<number | undefined> {
    const fence = await this.#lease.hold()
    if (this.#term?.fence !== fence) await this.#endTerm()
    if (!fence) return undefined
    try {
      this.#term ??= await this.#beginTerm(fence)
      return await this.#relayBatch(this.#term)
    } catch (error) {
      await this.#endTerm()
      if (!hasCode(error, 'LEASE_LOST')) throw error
      this.#lease.doubt()
      return 0
    }
  }

  async #relayBatch(term: Term<Tx>): Promise<number | undefined> {
    term.safekeeping?.check(() => this.wake())
    await term.lanes.retry()
    const rows = await term.feed.next()
    if (rows.length > 0) await term.lanes.send(rows)
    // Waiting here with nothing to send would delay the next event. Only a feed from the log needs it, to change over.
    if (rows.length > 0 || this.#options.cdc || !term.isMarking) await term.marking
    if (rows.length === 0) {
      const waitedMs = this.#runtime.environment.now() - this.#expectedAt
      return soonest(term.lanes.dueInMs, this.#options.cdc ? undefined : expectingMs(waitedMs))
    }
    // Mark after the acknowledgement: a crash in between sends the rows again, which inboxes absorb.
    term.isMarking = true
    term.marking = term.feed.done(rows).finally(() => {
      term.isMarking = false
    })
    // The next step raises a failure.
    term.marking.catch(() => this.wake())
    return 0
  }

  async #beginTerm(fence: Fence): Promise<Term<Tx>> {
    const { name, store, logger } = this.#runtime
    const safekeeping = await Safekeeping.begin(this.#runtime, fence)
    const lanes = new RelayLanes(this.#runtime, this.#sender, fence, safekeeping)
    const options: FeedOptions = {
      source: name,
      fence,
      limit: this.#options.batchSize ?? 2000,
      maxBytes: MAX_BATCH_BYTES,
      now: () => lanes.markTime(),
      wake: () => this.wake(),
      warn: (message) => logger.warn({ service: name, part: 'relay' }, message),
    }
    const table = (): Feed => pollingFeed(store, options)
    const feed = this.#options.cdc && store.changes ? await store.changes.open(options, table) : table()
    if (!this.#options.cdc) void this.#warnOfUnreadSlot(options)
    return { fence, feed, lanes, safekeeping }
  }

  /** A slot that nobody reads keeps the database's log until the disk is full. */
  async #warnOfUnreadSlot({ source, warn }: FeedOptions): Promise<void> {
    const bytes = await this.#runtime.store.changes?.retainedBytes(source).catch(() => undefined)
    if (bytes === undefined) return
    const command = `eventseal relay --service ${source} --remove-slot`
    warn(`This relay polls, but its replication slot keeps ${bytes} bytes of log, and growing. Run: ${command}`)
  }

  async #endTerm(): Promise<void> {
    const term = this.#term
    if (!term) return
    this.#term = undefined
    await Promise.allSettled([term.marking])
    await Promise.allSettled([term.feed.close()])
    await Promise.allSettled([term.safekeeping?.end()])
    this.#runtime.monitor.report('delayed events')
  }
}
