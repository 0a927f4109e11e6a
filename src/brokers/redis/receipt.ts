import { randomUUID } from 'node:crypto'
import { EventsealError } from '../../contract/errors.js'
import type { Receipt } from '../broker.js'
import type { Argument, Connection } from './connection.js'

const SUBJECT = "the relay's receipt"
/** What a script gives in place of its answer when the receipt is not as its holder left it. */
const LOST = -1

/**
 * A hash that counts one holder's writes. Redis loses only the end of its history, so a count that is still there
 * vouches for every write before it.
 */
export class RedisReceipt implements Receipt {
  keptBefore: number | undefined
  readonly #connection: () => Connection
  readonly #key: string
  readonly #holder = randomUUID()
  #acknowledged = 0

  static async open(connection: () => Connection, key: string): Promise<RedisReceipt> {
    const receipt = new RedisReceipt(connection, key)
    const kept = await connection().run<Buffer | null>(SUBJECT, 'openReceipt', [key], [receipt.#holder])
    receipt.keptBefore = kept === null ? undefined : Number(kept.toString())
    return receipt
  }

  private constructor(connection: () => Connection, key: string) {
    this.#connection = connection
    this.#key = key
  }

  async keep(before: number): Promise<void> {
    const isWrite = before !== this.keptBefore
    const run = (key: string, claim: Argument[]): Promise<number> =>
      this.#connection().run(SUBJECT, 'keepReceipt', [key], isWrite ? [...claim, before] : claim)
    await this.vouch(run, isWrite)
    this.keptBefore = before
  }

  /** Runs a script that checks the receipt first, and that counts itself in it if it `writes`. */
  async vouch(run: (key: string, claim: Argument[]) => Promise<number>, writes = true): Promise<number> {
    const reply = await run(this.#key, [this.#holder, this.#acknowledged])
    if (reply === LOST) {
      const message = 'Redis has lost writes that it acknowledged, or another relay has taken over.'
      throw new EventsealError('SENDS_LOST', `${message} What is missing will be sent again from the outbox.`)
    }
    if (writes) this.#acknowledged++
    return reply
  }
}
