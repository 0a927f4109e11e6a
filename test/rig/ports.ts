import { randomInt } from 'node:crypto'
import { createServer } from 'node:net'

/** A free loopback port below the ephemeral range, so that no outgoing connection takes it while its server is down. */
export async function freePort(): Promise<number> {
  const port = randomInt(15_000, 32_000)
  const free = await new Promise((resolve) => {
    const probe = createServer()
    probe.once('error', () => resolve(false))
    probe.listen(port, '127.0.0.1', () => probe.close(() => resolve(true)))
  })
  return free ? port : freePort()
}
