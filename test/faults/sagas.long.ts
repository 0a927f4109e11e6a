import { onTestFinished, test } from 'vitest'
import { startable, startServer } from '../rig/index.js'
import { freshDatabase, storeKinds } from '../support/runtime.js'
import { RACE_MS, race, TITLE } from './saga-race.js'

test.skipIf(storeKinds.length < 3 || !(await startable('kafka')))(
  `${TITLE}, on Kafka, PostgreSQL and MongoDB`,
  async () => {
    // The contract fixes the topics' names, so the race needs a broker to itself.
    const kafka = await startServer('kafka')
    onTestFinished(() => kafka.remove())
    await race({
      TRIPS_STORE: (await freshDatabase('postgres')).address,
      FLIGHTS_STORE: (await freshDatabase('postgres')).address,
      PAYMENTS_STORE: (await freshDatabase('mongodb')).address,
      TRIPS_BROKER: `kafka://${kafka.address}`,
    })
  },
  RACE_MS,
)
