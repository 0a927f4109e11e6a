import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import { redisBroker } from 'eventseal/redis'
import { localBroker } from 'eventseal/sqlite'
import { expect, onTestFinished, test } from 'vitest'
import { available, freshName, sharedServer } from '../rig/index.js'
import { tempFolder } from '../support/cli.js'
import { redisClient } from './support.js'

const fixture = (name) => readFileSync(new URL(`../fixtures/brokers/${name}`, import.meta.url), 'utf8')

/** Each fixture holds two messages, of which the group has read the first. */
async function expectToResume(broker) {
  const read = []
  expect(await broker.lag('shop/billing', ['steps'])).toBe(1)
  const subscription = broker.subscribe({
    group: 'shop/billing',
    topics: ['steps'],
    onBatch: async (batch) => read.push(...batch.map(({ key, value, headers }) => [key, String(value), headers.ce_id])),
    onHealth() {},
    onLoss: (error) => read.push(error),
  })
  onTestFinished(() => subscription.stop().then(() => broker.close()))
  await expect.poll(() => read).toEqual([['a', '{"n":2}', 'a2']])
}

test("version 1 of the local broker's file opens, and its group goes on where it stopped", async () => {
  const file = join(tempFolder(), 'broker.db')
  new Database(file).exec(fixture('local-v1.sql')).close()
  await expectToResume(localBroker(file))
})

test.skipIf(!(await available('redis')))('so does version 1 of the keys in Redis', async () => {
  const [url, prefix] = [await sharedServer('redis'), `${freshName('fixture')}:`]
  const client = redisClient(url)
  for (const command of JSON.parse(fixture('redis-v1.json').replaceAll('PREFIX', prefix))) await client.call(...command)
  await expectToResume(redisBroker(url, { prefix }))
})
