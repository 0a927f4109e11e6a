import { EventsealError } from '../../contract/errors.js'
import { indexable } from '../../runtime/lanes.js'
import { pendingVersions } from '../../stores/saga-tables.js'
import type { Store } from '../../stores/store.js'
import { toJson } from '../definition/json.js'
import { Refusal } from '../definition/refusal.js'
import type { Ending } from '../definition/steps.js'
import { type Fields, type Key, type TableOptions, userTable } from './user-table.js'

export interface TwoVersionsOptions<Row> extends TableOptions {
  /** Turns a pending change, which is plain JSON, into what the driver wants, such as a `Date` for a string. */
  toRow?(change: Partial<Row>): object
}

export interface Proposal<Row> {
  readonly key: Key
  /** The fields to set: all of them for a new record. Null removes the record. */
  readonly change: Partial<Row> | null
}

/**
 * Records with an approved version, which is the row in your table, and at most one pending version, which eventseal
 * keeps apart. No query of your table can see a pending change. `owner` says whose change it is, such as a saga's id.
 */
export interface TwoVersions<Row, Tx> {
  /** The approved version. Without `tx`, it is what has been committed. */
  approved(key: Key, tx?: Tx): Promise<Row | undefined>
  /** The record as it will be if its pending change is promoted. Null if that removes it, undefined if there is none. */
  pending(key: Key, tx?: Tx): Promise<Row | null | undefined>
  /**
   * Stores a pending change, on top of any that this owner has already.
   *
   * @throws {Refusal} `AlreadyPending` if another owner has one.
   */
  propose(tx: Tx, owner: string, proposal: Proposal<Row>): Promise<void>
  /** Makes the owner's pending change the approved version. False if it has none. */
  promote(tx: Tx, owner: string, key: Key): Promise<boolean>
  /** Forgets the owner's pending change. False if it has none. */
  drop(tx: Tx, owner: string, key: Key): Promise<boolean>
  /** A compensatable step that proposes a change. The transaction that ends the saga promotes it, or drops it. */
  step<Context extends { readonly tx: Tx; readonly id: string }>(
    choose: (context: Context) => Proposal<Row> | Promise<Proposal<Row>>,
  ): {
    run(context: Context): Promise<{ key: Key }>
    onEnd(context: { tx: Tx; id: string; ending: Ending; result: { key: Key } }): Promise<unknown>
  }
}

interface Pending<Row> {
  readonly change: Partial<Row> | null
  /** A change to a record that has since been removed must not bring a part of it back. */
  readonly existed: boolean
}

/** False for a value with a part that JSON would turn into a string, and that would then be written as one. */
function isPlain(value: unknown): boolean {
  return typeof value !== 'object' || value === null || (!('toJSON' in value) && Object.values(value).every(isPlain))
}

/** Two-version records, on a table of your own, which needs no further column. */
export function twoVersions<Row extends object = Fields, Tx = unknown>(
  store: Store<Tx>,
  options: TwoVersionsOptions<Row>,
): TwoVersions<Row, Tx> {
  const table = userTable('twoVersions', store, options, [], ['toRow'])
  const slot = (key: Key): { table_name: string; key: string } => ({
    table_name: table.name,
    key: indexable(String(key)),
  })

  const approved = async (key: Key, tx?: Tx): Promise<Row | undefined> =>
    (await store.rows(tx).find(table, { where: table.where(key) }))[0] as Row | undefined

  const drop = async (tx: Tx, owner: string, key: Key): Promise<boolean> =>
    (await store.rows(tx).remove(pendingVersions, { ...slot(key), owner })) > 0

  const propose = async (tx: Tx, owner: string, { key, change }: Proposal<Row>): Promise<void> => {
    const rows = store.rows(tx)
    const what = `A pending change to ${table.name}`
    const existed = (await rows.count(table, table.where(key))) > 0
    const row = { ...slot(key), owner, change: toJson(what, { change, existed }) }
    if (!isPlain(change)) {
      throw new EventsealError(
        'SAGA_DATA_INVALID',
        `${what} must be plain JSON. For a Date or an ObjectId, see the option toRow`,
      )
    }
    if ((await rows.insert(pendingVersions, [row])).length > 0) return
    const [own] = await rows.find(pendingVersions, { where: { ...slot(key), owner }, lock: 'wait' })
    if (!own) throw new Refusal('AlreadyPending', { table: table.name, key })
    const earlier: Pending<Row> = JSON.parse(own.change)
    const merged = change && { ...earlier.change, ...JSON.parse(row.change).change }
    await rows.put(pendingVersions, [{ ...row, change: toJson(what, { change: merged, existed }) }])
  }

  const promote = async (tx: Tx, owner: string, key: Key): Promise<boolean> => {
    const rows = store.rows(tx)
    const [row] = await rows.find(pendingVersions, { where: { ...slot(key), owner }, lock: 'wait' })
    if (!row) return false
    const { change, existed }: Pending<Row> = JSON.parse(row.change)
    const { [options.key]: _key, ...set } = ((change && (options.toRow?.(change) ?? change)) ?? {}) as Fields
    if (change === null) await rows.remove(table, table.where(key))
    else if (!existed) await rows.put(table, [{ ...set, ...table.where(key) }])
    else if (Object.keys(set).length > 0) await rows.update(table, table.where(key), { set })
    return drop(tx, owner, key)
  }

  return {
    approved,
    async pending(key, tx) {
      const [row] = await store.rows(tx).find(pendingVersions, { where: slot(key) })
      const change = row && (JSON.parse(row.change) as Pending<Row>).change
      return (
        change && ({ ...table.where(key), ...(await approved(key, tx)), ...(options.toRow?.(change) ?? change) } as Row)
      )
    },
    propose,
    promote,
    drop,
    step: (choose) => ({
      async run(context) {
        const proposal = await choose(context)
        await propose(context.tx, context.id, proposal)
        return { key: proposal.key }
      },
      onEnd: ({ tx, id, ending, result }) => (ending === 'completed' ? promote : drop)(tx, id, result.key),
    }),
  }
}
