import { hasCode } from '../../contract/errors.js'
import { createLimiter } from '../../support/limiter.js'
import { noTransaction } from '../faults.js'
import type { NewEvent } from '../store.js'
import { callbackFault, unavailable } from './errors.js'
import { type Orm, ormTransaction, sessionOf } from './orms.js'
import { ignore, type Server } from './server.js'
import type { Outcome, Session, Sql } from './session.js'
import { type AppendSql, END_IF_FROZEN, type Owned } from './transaction.js'
import type { Watched } from './watchdog.js'

const POOL_WAIT_MS = 30_000

/** A statement that takes no snapshot, and fails if the transaction has. */
const PROBE: Sql = { text: END_IF_FROZEN }

/** A transaction that the store begins through the user's ORM. Its savepoints are out of sight, so no event is deferred. */
export class OrmTransaction implements Owned {
  readonly #server: Server
  readonly #appendSql: AppendSql
  /** pg frowns on a queue of statements, which a ping could make. */
  readonly #turn = createLimiter(1)
  /** Set while the callback runs. */
  #session: Session | undefined
  #unanswered = 0
  #answered = 0
  #hasBegun = false
  #abandoned = false

  constructor(server: Server, appendSql: AppendSql) {
    this.#server = server
    this.#appendSql = appendSql
  }

  get isOpen(): boolean {
    return this.#session !== undefined && !this.#abandoned
  }

  async run(...statements: Sql[]): Promise<Outcome> {
    const session = this.#session
    if (!session || this.#abandoned) throw noTransaction()
    this.#unanswered++
    try {
      return await this.#turn(() => session(...statements))
    } finally {
      this.#unanswered--
      this.#answered++
    }
  }

  async append(events: readonly NewEvent[]): Promise<void> {
    await this.run(...this.#appendSql(events))
  }

  perform<Result>(orm: Orm, work: (tx: object) => Promise<Result>): Promise<Result> {
    const askedAt = performance.now()
    return new Promise((resolve, reject) => {
      const connection: Watched = {
        // After the callback, the ORM is waiting for COMMIT. Before it, for BEGIN, or merely for a busy pool.
        awaitsAnswer: () =>
          this.#hasBegun ? !this.#session || this.#unanswered > 0 : performance.now() - askedAt > POOL_WAIT_MS,
        progress: () => this.#answered,
        keepAlive: () => void this.run(PROBE).catch(ignore),
        // The connection is the ORM's to close. If it wakes up, the transaction is rolled back.
        giveUp: (error) => {
          this.#abandoned = true
          this.#server.watchdog.forget(connection)
          reject(unavailable(this.#server.address, error))
        },
      }
      this.#server.watchdog.watch(connection)
      this.#perform(orm, work)
        .then(resolve, reject)
        .finally(() => this.#server.watchdog.forget(connection))
    })
  }

  async #perform<Result>(orm: Orm, work: (tx: object) => Promise<Result>): Promise<Result> {
    let failure: { fault: unknown } | undefined
    try {
      return await ormTransaction(orm, async (tx) => {
        this.#hasBegun = true
        this.#session = sessionOf(tx)
        try {
          await this.run(PROBE)
          const result = await work(tx)
          // Most ORMs take a COMMIT that was answered by ROLLBACK for a success.
          await this.run(PROBE)
          return result
        } catch (error) {
          const probed = await this.run(PROBE).then(ignore, (cause: unknown) => this.#server.fault(cause))
          const isSound = probed === undefined || hasCode(probed, 'TRANSACTION_ABORTED')
          failure = { fault: isSound ? callbackFault(error) : unavailable(this.#server.address, probed) }
          // Knex commits when the reason is undefined.
          throw new Error('rolled back')
        } finally {
          this.#session = undefined
        }
      })
    } catch (error) {
      if (failure) throw failure.fault
      throw this.#hasBegun ? this.#server.fault(error) : unavailable(this.#server.address, error)
    }
  }
}
