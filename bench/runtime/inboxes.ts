import { randomUUID } from 'node:crypto'
import { type Outbox, startOutbox } from './contenders.js'
import { applied, faultsInOrders } from './events.js'
import { pace, type Run } from './measure.js'
import { scope } from './scope.js'
import { freshSite, type Servers, type Site } from './site.js'
import { headersOf, nthOrder } from './workers/orders.js'

const SEND_SIZE = 500

async function fillTopic({ broker, place }: Site, count: number): Promise<void> {
  for (let start = 0; start < count; start += SEND_SIZE) {
    const time = new Date().toISOString()
    const messages = Array.from({ length: Math.min(SEND_SIZE, count - start) }, (_, index) => {
      const order = nthOrder(start + index)
      const headers = headersOf({ id: randomUUID(), time, sequence: order.version })
      return { topic: place.topic, key: order.orderId, value: JSON.stringify(order), headers }
    })
    await broker.send(messages)
  }
}

/** Times one consumer as it applies a topic to the `orders` table, and checks what the table then has. */
export function consume(servers: Servers, name: Outbox, count: number): Promise<Run> {
  return scope(async (defer) => {
    const site = await freshSite(defer, servers)
    await fillTopic(site, count)
    const worker = await startOutbox(defer, name, site, { box: 'inbox' })
    await worker.call('consume')
    const timed = await pace(count, () => applied(site), worker.pid, servers)
    return { ...timed, count, ...(await faultsInOrders(site, count)) }
  })
}
