import { EventsealError } from '../../contract/errors.js'
import type { Rows } from '../../stores/rows.js'
import { type LockRow, locks, sagas, waiters } from '../../stores/saga-tables.js'

/** A saga whose lock says `whenLocked: 'reject'` found an entity locked. Nothing was written. */
export class SagaLockedError extends EventsealError {
  override readonly name: string = 'SagaLockedError'
  readonly entity: string
  /** The id of the saga that holds the lock. */
  readonly holder: string

  constructor(saga: string, entity: string, holder: string) {
    super('SAGA_LOCKED', `${saga} was not started, because the saga ${holder} holds one of its locks. Try again later`)
    this.entity = entity
    this.holder = holder
  }
}

/**
 * The semantic locks of one service. A saga joins the queues of all its entities in one transaction, which holds their
 * rows until it commits. Any two sagas therefore stand in the same order in every queue that they share, and cannot
 * deadlock. Every change to a queue first locks its entity's row, so none is lost at any level of isolation.
 */
export class Locks {
  readonly #rows: Rows
  readonly #service: string

  constructor(rows: Rows, service: string) {
    this.#rows = rows
    this.#service = service
  }

  /** Takes those of the entities that are free, and gives the others' rows. */
  async take(sagaId: string, entities: readonly string[]): Promise<LockRow[]> {
    const service = this.#service
    const taken: LockRow[] = []
    for (const entity of sorted(entities)) {
      // A lock can be released between the insert that finds it held and the read.
      while ((await this.#rows.insert(locks, [{ service, entity, holder: sagaId, tickets: 0 }])).length === 0) {
        const [held] = await this.#rows.find(locks, { where: { service, entity }, lock: 'wait' })
        if (!held) continue
        taken.push(held)
        break
      }
    }
    return taken
  }

  /** Queues for the locks that `take` found held. */
  async queue(sagaId: string, held: readonly LockRow[]): Promise<void> {
    const service = this.#service
    await this.#rows.update(
      locks,
      { service, entity: { in: held.map(({ entity }) => entity) } },
      { add: { tickets: 1 } },
    )
    await this.#rows.insert(
      waiters,
      held.map(({ entity, tickets }) => ({ service, entity, ticket: tickets, saga_id: sagaId })),
    )
  }

  /** The locks among these that other sagas hold. */
  async blocking(sagaId: string, entities: readonly string[]): Promise<LockRow[]> {
    const found = await this.#rows.find(locks, { where: { service: this.#service, entity: { in: entities } } })
    return found.filter(({ holder }) => holder !== sagaId)
  }

  /** Takes sagas out of their queues, hands each of their locks to the next in line, and makes that saga due. */
  async release(leaving: ReadonlyMap<string, readonly string[]>, now: number): Promise<void> {
    const service = this.#service
    const entities = [...new Set([...leaving.values()].flat())]
    if (entities.length === 0) return
    const where = { service, entity: { in: entities } }
    const found = new Map(
      (await this.#rows.find(locks, { where, orderBy: ['entity'], lock: 'wait' })).map((lock) => [lock.entity, lock]),
    )
    for (const [sagaId, own] of leaving) {
      const awaited = own.filter((entity) => found.get(entity)?.holder !== sagaId)
      if (awaited.length > 0) await this.#rows.remove(waiters, { service, entity: { in: awaited }, saga_id: sagaId })
    }
    const free: string[] = []
    const heirs: string[] = []
    for (const { entity, holder, tickets } of found.values()) {
      if (!leaving.has(holder)) continue
      const heir = tickets > 0 ? await this.#handOn(entity) : undefined
      if (heir) heirs.push(heir)
      else free.push(entity)
    }
    if (free.length > 0) await this.#rows.remove(locks, { service, entity: { in: free } })
    if (heirs.length > 0) await this.#rows.update(sagas, { id: { in: heirs } }, { set: { due_at: now } })
  }

  async #handOn(entity: string): Promise<string | undefined> {
    const where = { service: this.#service, entity }
    const [next] = await this.#rows.find(waiters, { where, orderBy: ['ticket'], limit: 1 })
    if (!next) return undefined
    await this.#rows.remove(waiters, { ...where, ticket: next.ticket })
    await this.#rows.update(locks, where, { set: { holder: next.saga_id } })
    return next.saga_id
  }
}

/** In the order in which the stores sort text. */
function sorted(entities: readonly string[]): string[] {
  return entities.toSorted((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)))
}
