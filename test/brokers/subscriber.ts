// A subscriber in a process of its own. It prints a line of JSON for each thing that happens, and stops when its input ends.
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { type BrokerKind, openBroker } from './open.js'

const [kind, address, group, topic, behaviour] = process.argv.slice(2)
const say = (event: string, fields = {}) => console.log(JSON.stringify({ event, ...fields }))
const broker = openBroker(kind as BrokerKind, address)
let handled = 0

await broker.topics().catch(() => {})
const subscription = broker.subscribe({
  group,
  topics: [topic],
  async onBatch(deliveries, signal) {
    say('batch')
    if (behaviour === 'hangs') {
      if (!signal.aborted) await once(signal, 'abort')
      say('aborted')
      throw signal.reason
    }
    // The first batches are slow, which gives a reader with no bound the time to run ahead.
    if (handled === 0) await sleep(1000)
    handled += deliveries.length
    say('handled', { handled, peakMegabytes: process.resourceUsage().maxRSS / 1024 })
  },
  onHealth: (error) => say(error ? 'failing' : 'healthy'),
  onLoss: () => say('loss'),
})

await once(process.stdin.resume(), 'end')
await subscription.stop()
await broker.close()
