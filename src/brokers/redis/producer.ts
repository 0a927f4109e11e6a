import { hasCode } from '../../contract/errors.js'
import { groupBy } from '../../support/group-by.js'
import { type Message, SendError } from '../broker.js'
import { refuseOversized } from '../limits.js'
import { partitionOf } from '../partitioner.js'
import type { Argument, Connection } from './connection.js'
import type { RedisReceipt } from './receipt.js'
import type { Settings } from './settings.js'

/** Redis does nothing else while a script runs, so one call takes no more than this. */
const FULL_CALL = { messages: 4000, characters: 2 << 20 }

function* callsOf(messages: readonly Message[]): Generator<readonly Message[]> {
  for (let end = 0; end < messages.length; ) {
    const start = end
    const last = Math.min(messages.length, start + FULL_CALL.messages)
    for (let characters = 0; end < last && characters < FULL_CALL.characters; end++) {
      characters += (messages[end] as Message).value.length
    }
    yield messages.slice(start, end)
  }
}

/** Appends messages to their topics' shards, in atomic calls. */
export class Producer {
  readonly #connection: Connection
  readonly #settings: Settings
  readonly #recordedShards = new Map<string, number>()
  #turn = Math.floor(Math.random() * 1000)

  constructor(connection: Connection, settings: Settings) {
    this.#connection = connection
    this.#settings = settings
  }

  async send(messages: readonly Message[], receipt?: RedisReceipt): Promise<void> {
    refuseOversized(messages, this.#settings.maxMessageBytes)
    const outcomes = await Promise.allSettled(
      Array.from(
        groupBy(messages, ({ topic }) => topic),
        async ([topic, own]) => {
          // One at a time, or a call could succeed after an earlier one was refused.
          for (const call of callsOf(own)) await this.#append(topic, call, receipt)
        },
      ),
    )
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
  }

  async #append(topic: string, messages: readonly Message[], receipt?: RedisReceipt): Promise<void> {
    const { keys } = this.#settings
    const shards = this.#recordedShards.get(topic) ?? this.#settings.shards
    const keyless = this.#turn++ % shards
    const fields = Array.from({ length: shards }, (): Argument[] => [0])
    for (const { key, headers, value } of messages) {
      const shard = fields[key === null ? keyless : partitionOf(key, shards)] as Argument[]
      shard.push(key === null ? '' : `=${key}`, JSON.stringify(headers), value)
    }
    for (const shard of fields) shard[0] = (shard.length - 1) / 3
    const run = (key?: string, claim: Argument[] = []): Promise<number> =>
      this.#connection.run(
        `the topic "${topic}"`,
        'append',
        [keys.topics, ...keys.streams(topic, shards)].concat(key ?? []),
        ([topic, shards] as Argument[]).concat(...fields, claim),
      )
    const recorded = await (receipt?.vouch(run) ?? run()).catch((cause) => {
      if (!hasCode(cause, 'BROKER_REFUSED') || !/NOPERM.*\bkey|WRONGTYPE/.test(cause.message)) throw cause
      throw new SendError(cause.message, { permanent: cause.message.includes('NOPERM'), topic, cause })
    })
    if (recorded === shards) return
    this.#recordedShards.set(topic, recorded)
    return this.#append(topic, messages, receipt)
  }
}
