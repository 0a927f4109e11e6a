import type { Store } from '../../stores/store.js'
import { invalidOption } from '../../support/settings.js'
import { Refusal } from '../definition/refusal.js'
import { type Key, type TableOptions, userTable } from './user-table.js'

export interface CounterOptions extends TableOptions {
  readonly column: string
  /** The least value that a subtraction may leave. By default there is none. */
  readonly floor?: number
}

export interface Addition {
  readonly key: Key
  /** A whole number, so that the inverse is exact. */
  readonly amount: number
}

/** A number that many sagas change at once, and none overwrites. */
export interface Counter<Tx> {
  /** Adds atomically. False, with nothing changed, if that would pass the floor or there is no such record. */
  tryAdd(tx: Tx, key: Key, amount: number): Promise<boolean>
  /** @throws {Refusal} `BelowFloor` or `NoSuchRecord`, where `tryAdd` gives false. */
  add(tx: Tx, key: Key, amount: number): Promise<void>
  /** A compensatable step that adds, and is undone by the inverse. The floor binds the inverse too, which then waits. */
  step<Context extends { readonly tx: Tx }>(
    choose: (context: Context) => Addition | Promise<Addition>,
  ): {
    run(context: Context): Promise<Addition>
    compensate(context: { readonly tx: Tx; readonly result: Addition }): Promise<void>
  }
}

/** The commutative update, on a column of whole numbers in a table of your own. */
export function counter<Tx>(store: Store<Tx>, options: CounterOptions): Counter<Tx> {
  const table = userTable('counter', store, options, ['column'], ['floor'])
  const { column, floor } = options
  if (floor !== undefined && !Number.isSafeInteger(floor)) throw invalidOption('counter: floor must be a whole number')

  const tryAdd = async (tx: Tx, key: Key, amount: number): Promise<boolean> => {
    if (!Number.isSafeInteger(amount))
      throw invalidOption(`An amount for ${table.name}.${column} must be a whole number`)
    const enough = floor !== undefined && amount < 0 && { [column]: { gte: floor - amount } }
    return (await store.rows(tx).update(table, { ...table.where(key), ...enough }, { add: { [column]: amount } })) > 0
  }
  const add = async (tx: Tx, key: Key, amount: number): Promise<void> => {
    if (await tryAdd(tx, key, amount)) return
    const exists = (await store.rows(tx).count(table, table.where(key))) > 0
    throw new Refusal(exists ? 'BelowFloor' : 'NoSuchRecord', { table: table.name, key })
  }

  return {
    tryAdd,
    add,
    step: (choose) => ({
      async run(context) {
        const { key, amount } = await choose(context)
        await add(context.tx, key, amount)
        return { key, amount }
      },
      compensate: ({ tx, result }) => add(tx, result.key, -result.amount),
    }),
  }
}
