import { setImmediate } from 'node:timers/promises'
import { EventsealError } from '../../contract/errors.js'
import { systemEnvironment } from '../../support/environment.js'
import type { Delivery } from '../broker.js'
import type { Batch } from '../reading/readers.js'
import { Turns } from '../reading/turns.js'
import type { Cluster } from './cluster.js'
import { edgeOffset } from './offsets.js'
import { decodeBatch, type RawBatch, splitBatches } from './wire/decode-batch.js'
import { throwIfRefused } from './wire/errors.js'
import { type Fetched, fetch } from './wire/fetch.js'
import { type Endpoint, nameOf, type TopicPartition } from './wire/replies.js'

/** No further fetch starts while this much is in hand or read ahead. */
const MAX_HELD_BYTES = 16 << 20
const FULL_BATCH = { messages: 1000, bytes: 1 << 20 }
/** A fetch that brings less than this for a partition does not wait for a turn. */
const BACKLOG_BYTES = 1 << 16
const BACKLOGS_AT_ONCE = 2
const MAX_WAIT_MS = 500
const OFFSET_OUT_OF_RANGE = 1
const NOTHING: Fetched = { errorCode: 0, aborted: [], records: Buffer.alloc(0) }

interface Want extends TopicPartition {
  readonly offset: number
  settle(fetched: Fetched | Promise<never>): void
}

/** Decodes one full batch at a time, since compressed records can be many times their size. Gives one at least. */
async function* decodeAll(
  batches: readonly RawBatch[],
  source: TopicPartition,
  from: number,
): AsyncGenerator<Batch<number>> {
  let deliveries: Delivery[] = []
  let bytes = 0
  let next = from
  for (const batch of batches) {
    if (deliveries.length >= FULL_BATCH.messages || bytes >= FULL_BATCH.bytes) {
      yield { deliveries, next }
      deliveries = []
      bytes = 0
    }
    if (!batch.hidden) bytes += await decodeBatch(batch, source, from, deliveries)
    next = batch.nextOffset
  }
  yield { deliveries, next }
}

/** Reads partitions, each at its own pace, through one long poll for each leader. */
export class Fetcher {
  readonly #cluster: Cluster
  /** By the address of a leader that is being polled. */
  readonly #wants = new Map<string, Set<Want>>()
  readonly #turns = new Turns(BACKLOGS_AT_ONCE)
  #heldBytes = 0

  constructor(cluster: Cluster) {
    this.#cluster = cluster
  }

  async *read(
    source: TopicPartition,
    from: number,
    signal: AbortSignal,
    onLoss: (error: Error) => void,
  ): AsyncGenerator<Batch<number>> {
    let offset = from
    // Ends the read-ahead with this reading. Left in a poll, its answer could be taken for that of the next reading.
    const ended = new AbortController()
    const end = (): void => ended.abort()
    signal.addEventListener('abort', end)
    let ahead = this.#fetch(source, offset, ended.signal)
    try {
      while (!signal.aborted) {
        const fetched = await ahead
        ahead = Promise.resolve(NOTHING)
        const endTurn = fetched.records.length < BACKLOG_BYTES ? undefined : await this.#turns.take()
        try {
          if (fetched.errorCode === OFFSET_OUT_OF_RANGE) offset = await this.#skipLost(source, offset, onLoss)
          else throwIfRefused(fetched.errorCode, `the partition ${nameOf(source)}`)
          const batches = splitBatches(fetched.records, fetched.aborted)
          const next = batches.at(-1)?.nextOffset ?? offset
          ahead = this.#fetch(source, next, ended.signal)
          yield* decodeAll(batches, source, offset)
          offset = next
        } finally {
          endTurn?.()
          this.#release(fetched)
        }
      }
    } catch (error) {
      this.#cluster.forget(source.topic)
      throw error
    } finally {
      end()
      signal.removeEventListener('abort', end)
      ahead.then(
        (fetched) => this.#release(fetched),
        () => {},
      )
    }
  }

  async #skipLost(source: TopicPartition, offset: number, onLoss: (error: Error) => void): Promise<number> {
    const earliest = await edgeOffset(this.#cluster, source, 'earliest')
    const what =
      offset < earliest
        ? `${earliest - offset} unread messages of ${nameOf(source)}, from offset ${offset}, were removed. Raise the topic's retention`
        : `${nameOf(source)} now ends before offset ${offset}: it was made anew or lost its last messages`
    onLoss(new EventsealError('MESSAGES_LOST', `${what}. Reading goes on from offset ${earliest}.`))
    return earliest
  }

  #release({ records }: Fetched): void {
    this.#heldBytes -= records.length
  }

  /** Resolves with what the leader's next poll brings, or with nothing once `signal` aborts. */
  #fetch(source: TopicPartition, offset: number, signal: AbortSignal): Promise<Fetched> {
    const fetched = this.#cluster.leader(source).then(
      (leader) =>
        new Promise<Fetched>((resolve) => {
          if (signal.aborted) return resolve(NOTHING)
          const wants = this.#wantsAt(leader)
          const abandon = (): void => want.settle(NOTHING)
          const want: Want = {
            ...source,
            offset,
            settle(result) {
              wants.delete(want)
              signal.removeEventListener('abort', abandon)
              resolve(result)
            },
          }
          wants.add(want)
          signal.addEventListener('abort', abandon)
        }),
    )
    // It may fail while the batch before it is being handled, long before it is awaited.
    fetched.catch(() => {})
    return fetched
  }

  #wantsAt(leader: Endpoint): Set<Want> {
    const address = `${leader.host}:${leader.port}`
    const wants = this.#wants.get(address) ?? new Set()
    if (!this.#wants.has(address)) void this.#poll(leader, wants, () => this.#wants.delete(address))
    this.#wants.set(address, wants)
    return wants
  }

  async #poll(leader: Endpoint, wants: Set<Want>, onIdle: () => void): Promise<void> {
    let busyAt = Date.now()
    // The pause lets the readers that were just served ask again.
    for (await setImmediate(); wants.size > 0; await setImmediate()) {
      if (this.#heldBytes >= MAX_HELD_BYTES) {
        await systemEnvironment.sleep(Math.min(MAX_WAIT_MS, 5 + Date.now() - busyAt))
        continue
      }
      const asked = [...wants]
      // A reader that is busy cannot join a poll under way, so polls are short while there was work a moment ago.
      const waitMs = Math.max(5, Math.min(MAX_WAIT_MS, Date.now() - busyAt))
      try {
        const reply = await fetch(this.#cluster.connection(leader, 'fetch'), asked, waitMs)
        const answers = asked.map((want) => ({ want, fetched: reply.get(nameOf(want)) ?? NOTHING }))
        // Those that were served ask last next time, so a full reply starves no partition.
        for (const { want, fetched } of answers.sort((a, b) => a.fetched.records.length - b.fetched.records.length)) {
          if (!wants.has(want)) continue
          if (fetched.records.length > 0) busyAt = Date.now()
          this.#heldBytes += fetched.records.length
          want.settle(fetched)
        }
      } catch (error) {
        for (const want of asked) if (wants.has(want)) want.settle(Promise.reject(error))
      }
    }
    onIdle()
  }
}
