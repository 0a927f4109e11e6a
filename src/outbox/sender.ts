import { type Broker, type Message, type Receipt, SendError } from '../brokers/broker.js'
import { hasCode, messageOf } from '../contract/errors.js'

/** Why a message was not sent, although the broker is up. */
export interface Refusal {
  readonly code: string
  readonly error: string
  readonly permanent: boolean
}

/** A batch whose first send failed, with the keys that a refused message holds up. */
interface Batch {
  readonly messages: readonly Message[]
  readonly receipt: Receipt | undefined
  readonly unsent: Map<number, Refusal | undefined>
  readonly blocked: Set<string>
}

const FAILURES_BEFORE_SUSPICION = 2

/** Sends batches, and finds the messages to blame when a broker that is up does not take one. */
export class Sender {
  readonly #broker: Broker
  #failures = 0

  constructor(broker: Broker) {
    this.#broker = broker
  }

  /**
   * Gives the messages that were not sent, by index: a refused one with its refusal, and those behind it in its key
   * with none. Rejects on an outage.
   */
  async send(messages: readonly Message[], receipt?: Receipt): Promise<Map<number, Refusal | undefined>> {
    const unsent = new Map<number, Refusal | undefined>()
    if (messages.length === 0) return unsent
    try {
      await this.#broker.send(messages, receipt)
    } catch (error) {
      await this.#narrow({ messages, receipt, unsent, blocked: new Set() }, [...messages.keys()], error)
    }
    this.#failures = 0
    return unsent
  }

  async #narrow(batch: Batch, failed: readonly number[], error: unknown): Promise<void> {
    const { messages, receipt, unsent, blocked } = batch
    const refusal = await this.#refusalIn(error)
    const at = (index: number): Message => messages[index] as Message
    const keyOf = (index: number): string => JSON.stringify([at(index).topic, at(index).key ?? index])
    const topic = error instanceof SendError ? error.topic : undefined
    const blamed = failed.length === 1 ? failed : failed.filter((index) => at(index).topic === topic)
    for (const index of blamed) {
      unsent.set(index, blocked.has(keyOf(index)) ? undefined : refusal)
      blocked.add(keyOf(index))
    }

    const half = Math.ceil(failed.length / 2)
    for (const part of blamed.length > 0 ? [failed] : [failed.slice(0, half), failed.slice(half)]) {
      for (const index of part) if (!unsent.has(index) && blocked.has(keyOf(index))) unsent.set(index, undefined)
      const rest = part.filter((index) => !unsent.has(index))
      if (rest.length === 0) continue
      await this.#broker.send(rest.map(at), receipt).catch((cause) => this.#narrow(batch, rest, cause))
    }
  }

  /** An unexplained failure is an outage, unless it keeps happening while the broker answers other requests. */
  async #refusalIn(error: unknown): Promise<Refusal> {
    if (error instanceof SendError) return { code: error.code, error: error.message, permanent: error.permanent }
    if (hasCode(error, 'SENDS_LOST') || ++this.#failures <= FAILURES_BEFORE_SUSPICION) throw error
    await this.#broker.topics().catch(() => Promise.reject(error))
    return { code: 'SEND_DELAYED', error: messageOf(error), permanent: false }
  }
}
