import { hasCode } from '../../contract/errors.js'
import { type Message, SendError } from '../broker.js'
import { partitionOf } from '../partitioner.js'
import type { Argument, Connection } from './connection.js'
import type { Settings } from './settings.js'

/** Redis does nothing else while a script runs, so one call takes no more than this. */
const FULL_CALL = { messages: 4000, characters: 2 << 20 }

/** Splits messages into one list of calls for each topic. */
function callsByTopic(messages: readonly Message[], maxMessageBytes: number): Map<string, Message[][]> {
  const topics = new Map<string, { calls: Message[][]; call: Message[]; characters: number }>()
  for (const message of messages) {
    const { topic, value } = message
    if (value.length * 3 > maxMessageBytes && Buffer.byteLength(value) > maxMessageBytes) {
      const problem = `A message for the topic "${topic}" is larger than maxMessageBytes, ${maxMessageBytes}.`
      throw new SendError(problem, { permanent: true })
    }
    let state = topics.get(topic)
    if (!state || state.call.length === FULL_CALL.messages || state.characters >= FULL_CALL.characters) {
      state = { calls: state?.calls ?? [], call: [], characters: 0 }
      state.calls.push(state.call)
      topics.set(topic, state)
    }
    state.call.push(message)
    state.characters += value.length
  }
  return new Map(Array.from(topics, ([topic, { calls }]) => [topic, calls]))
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

  async send(messages: readonly Message[]): Promise<void> {
    const outcomes = await Promise.allSettled(
      Array.from(callsByTopic(messages, this.#settings.maxMessageBytes), async ([topic, calls]) => {
        // One at a time, or a call could succeed after an earlier one was refused.
        for (const call of calls) await this.#append(topic, call)
      }),
    )
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
  }

  async #append(topic: string, messages: readonly Message[]): Promise<void> {
    const { keys } = this.#settings
    const shards = this.#recordedShards.get(topic) ?? this.#settings.shards
    const keyless = this.#turn++ % shards
    const fields = Array.from({ length: shards }, (): Argument[] => [0])
    for (const { key, headers, value } of messages) {
      const shard = fields[key === null ? keyless : partitionOf(key, shards)] as Argument[]
      shard.push(key === null ? '' : `=${key}`, JSON.stringify(headers), value)
    }
    for (const shard of fields) shard[0] = (shard.length - 1) / 3
    const args = ([topic] as Argument[]).concat(...fields)
    const recorded = await this.#connection
      .run<number>(`the topic "${topic}"`, 'append', [keys.topics, ...keys.streams(topic, shards)], args)
      .catch((cause) => {
        if (!hasCode(cause, 'BROKER_REFUSED') || !/NOPERM.*\bkey|WRONGTYPE/.test(cause.message)) throw cause
        throw new SendError(cause.message, { permanent: cause.message.includes('NOPERM'), topic, cause })
      })
    if (recorded === shards) return
    this.#recordedShards.set(topic, recorded)
    return this.#append(topic, messages)
  }
}
