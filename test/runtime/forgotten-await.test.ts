import { expect, test } from 'vitest'
import { freshWorld, onEachStore } from '../support/runtime.js'
import { Echoed, effectsIn, Stepped, stepMessage, stepsOn } from '../support/steps.js'

async function setUp(kind) {
  const world = await freshWorld(kind)
  return { ...world, shop: world.service(), effects: await effectsIn(world.store) }
}

onEachStore('a publish that is not awaited', (kind) => {
  test('commits with its transaction', async () => {
    const { shop, broker } = await setUp(kind)
    await shop.start()
    await shop.transaction((tx) => void shop.publish(tx, Stepped, { key: 'a', n: 1 }))
    await shop.drain()
    expect(await stepsOn(broker)).toEqual(['a1'])
  })

  test('rolls its transaction back if the event is refused', async () => {
    const { shop, effects } = await setUp(kind)
    const attempt = shop.transaction(async (tx) => {
      shop.publish(tx, Stepped, { key: 'a' })
      await effects.record({ data: { key: 'a', n: 1 } }, { tx })
    })
    await expect(attempt).rejects.toThrow('/n is required')
    expect(await effects.all()).toEqual([])
  })

  test('fails the handler that made it, and no other of its batch', async () => {
    const { shop, broker, effects } = await setUp(kind)
    shop.consumer('echo', { maxAttempts: 1 }).on(Stepped, async (event, context) => {
      await effects.record(event, context)
      if (event.data.key === 'b') shop.publish(context.tx, Echoed, {})
    })
    await broker.send(['a1', 'b1', 'c1'].map((step) => stepMessage(step)))
    await shop.start()
    await shop.drain()
    expect((await effects.all()).sort()).toEqual(['a1', 'c1'])
    expect(await shop.parked.list()).toMatchObject([{ id: 'b1', error: expect.stringContaining('is required') }])
  })

  test('differs from one whose refusal was caught, which leaves the transaction to commit', async () => {
    const { shop, effects } = await setUp(kind)
    await shop.transaction(async (tx) => {
      shop.publish(tx, Stepped, {}).catch(() => {})
      try {
        await shop.publish(tx, Stepped, {})
      } catch {
        await effects.record({ data: { key: 'a', n: 1 } }, { tx })
      }
    })
    expect(await effects.all()).toEqual(['a1'])
  })
})
