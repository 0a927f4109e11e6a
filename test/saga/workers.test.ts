import { expect, test } from 'vitest'
import { defineSaga } from '../../src/index.js'
import { sagas } from '../../src/stores/saga-tables.js'
import { gate } from '../stores/helpers.js'
import { rivalFor, storeKinds } from '../support/runtime.js'
import { begin, ending, sagaWorld } from './support.js'

test.skipIf(!storeKinds.includes('postgres'))('a step that hangs holds up no saga that starts after it', async () => {
  const trips = (await sagaWorld('postgres')).service()
  const [hanging, released] = [gate(), gate()]
  const saga = trips.saga(
    defineSaga('call').pivot('call', {
      async run({ key }) {
        if (key !== 'slow') return
        hanging.open()
        await released.opened
      },
    }),
  )
  await trips.start()
  await trips.transaction((tx) => saga.start(tx, 'slow', {}))
  await hanging.opened
  await trips.transaction((tx) => saga.start(tx, 'quick', {}))
  const quick = await saga.outcome('quick', { timeoutMs: 20_000 }).finally(released.open)
  expect(quick.state).toBe('completed')
})

test.skipIf(!storeKinds.includes('postgres')).each([0, 2])(
  'a failure counts although another transaction gets the saga as soon as it has rolled back, with %i more in its batch',
  async (others) => {
    const world = await sagaWorld('postgres')
    const trips = world.service()
    const [attempts, rivals] = [[], []]
    const saga = trips.saga(
      defineSaga('call').pivot('call', {
        async run({ key, attempt, tx }) {
          if (key !== 't-1' || attempts.push(attempt) > 1) return
          rivals.push(await rivalFor(world.store, tx, sagas))
          throw new Error('not yet')
        },
      }),
    )
    for (let n = 0; n < others; n++) await begin(trips, saga, `other-${n}`)
    await begin(trips, saga)
    await trips.start()
    await ending(saga)
    await rivals[0].ended
    expect(attempts).toEqual([1, 2])
  },
)
