import { expect, test } from 'vitest'
import { Lanes } from '../../src/runtime/lanes.js'
import { systemEnvironment } from '../../src/support/environment.js'
import { freshWorld, onEachStore, storeKinds } from '../support/runtime.js'
import { Stepped, stepMessage } from '../support/steps.js'

test.skipIf(!storeKinds.includes('postgres'))('handlers that have become slow run side by side again', async () => {
  const { service, broker } = await freshWorld('postgres')
  const shop = service()
  const running = new Map()
  let mostOfOnePartition = 0
  shop.consumer('billing').on(Stepped, async ({ data }, { delivery: { partition } }) => {
    if (data.n === 1) return
    running.set(partition, (running.get(partition) ?? 0) + 1)
    if (data.n === 3) mostOfOnePartition = Math.max(mostOfOnePartition, running.get(partition))
    await systemEnvironment.sleep(30)
    running.set(partition, running.get(partition) - 1)
  })
  await shop.start()
  for (const n of [1, 2, 3]) {
    await broker.send([...'abcdefghijklmnopqrstuvwxyz'].map((key) => stepMessage(`${key}${n}`)))
    await shop.drain()
  }
  expect(mostOfOnePartition).toBeGreaterThan(1)
})

onEachStore('lanes', (kind) => {
  test('give the events of the lanes that were due first, from their fronts, up to a limit', async () => {
    const { store } = await freshWorld(kind)
    const lanes = new Lanes(store.rows(), 'shop/billing', 100)
    const entries = ['c1', 'c2', 'a1', 'a2', 'a3', 'b1'].map((id, dueAt) => [
      { lane: id[0], id, type: 'Stepped', delivery: stepMessage(id) },
      { code: 'HANDLER_FAILED', error: '', attempts: 1, dueAt },
    ])
    await lanes.hold(new Map(), entries)
    const due = async (limit) => (await lanes.due(limit)).map(({ id }) => id).join(' ')
    expect(await due(1)).toBe('c1')
    expect(await due(2)).toBe('c1 c2')
    expect(await due(4)).toBe('c1 c2 a1 a2')
    expect(await due(9)).toBe('a1 a2 a3 b1 c1 c2')
  })
})
