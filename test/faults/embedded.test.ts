import { join } from 'node:path'
import { test } from 'vitest'
import { tempFolder } from '../support/cli.js'
import { RACE_MS, race, TITLE } from './saga-race.js'
import { killAll, killOne, survive } from './system.js'

test('on SQLite and the local broker, 20,000 events survive SIGKILL at random moments', {
  timeout: 600_000,
}, async () => {
  const folder = tempFolder()
  const round = [killOne('producers'), killOne('consumers'), killAll]
  await survive({
    stores: [join(folder, 'producer.db'), join(folder, 'consumer.db')],
    broker: join(folder, 'broker.db'),
    leaseMs: 500,
    size: 2,
    events: 20_000,
    faults: [...round, ...round, ...round, ...round],
  })
})

test(`${TITLE}, on the embedded default`, () => race({}), RACE_MS)
