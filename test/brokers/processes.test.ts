import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { describe, expect, onTestFinished, test } from 'vitest'
import { freshName } from '../rig/index.js'
import {
  addressOf,
  brokerKinds,
  firstByKey,
  listen,
  networkKinds,
  numbered,
  open,
  proxyTo,
  removeTopic,
} from './support.js'

function startSubscriber(...args: string[]) {
  const program = fileURLToPath(new URL('./subscriber.ts', import.meta.url))
  const child = spawn(process.execPath, ['--import', 'tsx', program, ...args], { stdio: ['pipe', 'pipe', 'inherit'] })
  onTestFinished(() => void child.kill('SIGKILL'))
  const exited = once(child, 'exit')
  const latest = {}
  createInterface(child.stdout).on('line', (line) => {
    const said = JSON.parse(line)
    latest[said.event] = said
  })
  return {
    child,
    latest,
    said: (event: string) => expect.poll(() => latest[event]).toBeDefined(),
    async stop() {
      child.stdin.end()
      expect(await exited).toEqual([0, null])
    },
  }
}

describe.each(brokerKinds)('a subscriber process on the %s broker', (kind) => {
  test('that is frozen mid-batch is replaced, from that batch on; once awake it is told, and undoes nothing', async () => {
    const [address, group, topic] = [await addressOf(kind), freshName(), freshName()]
    const broker = open(kind, address)
    const sent = numbered(topic, 200)
    await broker.send(sent.slice(0, 100))
    const frozen = startSubscriber(kind, address, group, topic, 'hangs')
    await frozen.said('batch')
    frozen.child.kill('SIGSTOP')
    await broker.send(sent.slice(100))

    const successor = listen(broker, group, [topic])
    await expect.poll(() => broker.lag(group, [topic])).toBe(0)
    expect(firstByKey(successor.deliveries)).toEqual(firstByKey(sent))
    frozen.child.kill('SIGCONT')
    await frozen.said('aborted')
    await frozen.stop()
    expect(await broker.lag(group, [topic])).toBe(0)
  })
})

describe.each(networkKinds)('a subscriber process on the %s broker', (kind) => {
  test.each(['down', 'stall'])('exits unaided during an outage (%s)', async (fault) => {
    const proxy = await proxyTo(await addressOf(kind))
    const subscriber = startSubscriber(kind, proxy.address, freshName(), freshName())
    await subscriber.said('healthy')
    proxy[fault]()
    await subscriber.said('failing')
    await subscriber.stop()
  })

  test('works through a backlog of a million in bounded memory', async () => {
    const [address, topic] = [await addressOf(kind), freshName()]
    const broker = open(kind, address)
    onTestFinished(() => removeTopic(kind, address, topic))
    const messages = numbered(topic, 10_000, { keys: 1000, padding: 300 })
    for (let round = 0; round < 100; round++) await broker.send(messages)
    const subscriber = startSubscriber(kind, address, freshName(), topic)
    await expect.poll(() => subscriber.latest.handled?.handled).toBeGreaterThanOrEqual(1_000_000)
    expect(subscriber.latest.handled.peakMegabytes).toBeLessThan(256)
    await subscriber.stop()
  })
})
