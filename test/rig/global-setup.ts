import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { type Kind, programs } from './programs.js'
import { type Server, startServer } from './server.js'

/** Holds the run's shared servers in vitest's main process. Each is fetched and started once, when a test first asks. */
export default async function setup() {
  const servers: Server[] = []
  const answers = new Map<string, Promise<string>>()

  async function answer(path: string) {
    const [, action, kind] = path.split('/') as [string, string, Kind]
    if (action === 'fetch') return programs[kind]()
    const server = await startServer(kind)
    servers.push(server)
    return server.address
  }

  const desk = createServer(({ url = '' }, response) => {
    // A worker that has been blocked would send its next request on a connection that was closed meanwhile.
    response.setHeader('connection', 'close')
    if (!answers.has(url)) answers.set(url, answer(url))
    answers.get(url)?.then(
      (text) => response.end(text),
      (error) => response.writeHead(500).end(error.message),
    )
  })
  await once(desk.listen(0, '127.0.0.1'), 'listening')
  process.env.EVENTSEAL_TEST_RIG = `http://127.0.0.1:${(desk.address() as AddressInfo).port}`

  return async () => {
    desk.close().closeAllConnections()
    await Promise.allSettled(answers.values())
    await Promise.all(servers.map((server) => server.remove()))
  }
}
