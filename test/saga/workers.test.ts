import { expect, test } from 'vitest'
import { defineSaga } from '../../src/index.js'
import { gate } from '../stores/helpers.js'
import { storeKinds } from '../support/runtime.js'
import { sagaWorld } from './support.js'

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
