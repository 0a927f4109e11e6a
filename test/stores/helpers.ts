import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { leases } from '../../src/stores/tables.js'

export function event(key: string | null, payload = '{}', rest = {}) {
  return {
    id: randomUUID(),
    source: 'shop',
    topic: 'orders',
    key,
    type: 'Noted',
    time: 1,
    headers: null,
    payload,
    ...rest,
  }
}

export function unsent(store, options = {}, source = 'shop') {
  return store.unsent(source, { limit: 100_000, maxBytes: 2 ** 30, skip: [], ...options })
}

export async function unsentPayloads(store) {
  return (await unsent(store)).map(({ payload }) => payload)
}

export function publish(store, ...events) {
  return store.transaction((tx) => store.append(tx, events))
}

export async function fenceOf(store) {
  const fence = { name: 'relay', token: 1 }
  await store.rows().put(leases, [{ ...fence, expires_at: 0 }])
  return fence
}

/** A promise that the test resolves. */
export function gate() {
  let open
  const opened = new Promise<void>((resolve) => {
    open = resolve
  })
  return { open, opened }
}

/** Runs a transaction again for as long as it clashes with another. */
export async function retrying(store, work) {
  for (;;) {
    try {
      return await store.transaction(work)
    } catch (error) {
      if (error.code !== 'TRANSACTION_CONFLICT') throw error
      await sleep(5)
    }
  }
}

/** Starts a transaction, and resolves once `work` is done and the transaction waits to be ended. */
export async function held(begin, work) {
  const [done, end] = [gate(), gate()]
  let commit = true
  const outcome = begin(async (tx) => {
    await work(tx)
    done.open()
    await end.opened
    if (!commit) throw new Error('rolled back by the test')
  })
  await Promise.race([done.opened, outcome])
  return {
    commit() {
      end.open()
      return outcome
    },
    async rollBack() {
      commit = false
      end.open()
      await outcome.catch(() => {})
    },
  }
}

export function range(length: number) {
  return Array.from({ length }, (_, index) => index)
}
