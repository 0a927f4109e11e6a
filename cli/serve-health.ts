import { once } from 'node:events'
import { createServer, type Server } from 'node:http'
import type { Service } from '../src/service/service.js'

/** Answers every request with the service's health. */
export async function serveHealth(
  service: Pick<Service<unknown>, 'health'>,
  port: number,
  host: string,
): Promise<Server> {
  const server = createServer(async (_request, response) => {
    const health = await service.health()
    response.writeHead(health.ok ? 200 : 503, { 'content-type': 'application/json' }).end(JSON.stringify(health))
  })
  await once(server.listen(port, host), 'listening')
  return server
}
