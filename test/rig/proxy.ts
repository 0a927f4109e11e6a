import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'
import { freePort } from './ports.js'

/** A host and port as Kafka's protocol writes them. */
function kafkaEndpoint(host: string, port: number) {
  const bytes = Buffer.alloc(host.length + 4, host)
  bytes.writeInt32BE(port, host.length)
  return bytes
}

/**
 * A TCP proxy before the server at `target`, a URL or Kafka's host:port. Clients use its `address`.
 * Kafka tells clients where to connect next, so the proxy writes its own port into those replies, or `advertisedPort`.
 */
export async function startProxy(target: string, { advertisedPort }: { advertisedPort?: number } = {}) {
  const isKafka = !target.includes('://')
  const { hostname, port: targetPort } = new URL(isKafka ? `kafka://${target}` : target)
  const port = await freePort()
  const advertised = kafkaEndpoint(hostname, Number(targetPort))
  const sockets = new Set<Socket>()
  let mode: 'open' | 'stalled' | 'deaf' | 'down' = 'open'
  let cutAt = Number.POSITIVE_INFINITY
  const counts = { connections: 0, requestBytes: 0, replyBytes: 0 }

  function forward(from: Socket, to: Socket, edit: (chunk: Buffer) => Buffer | undefined) {
    sockets.add(from.setNoDelay())
    from.on('data', (chunk) => {
      const edited = edit(chunk)
      if (edited) to.write(edited)
    })
    from.on('error', () => {})
    from.on('close', () => {
      sockets.delete(from)
      to.destroySoon()
    })
    if (mode === 'stalled') from.pause()
  }

  const server = createServer((client) => {
    counts.connections++
    if (mode === 'down') return void client.resetAndDestroy()
    const upstream = connect(Number(targetPort), hostname)
    forward(client, upstream, (chunk) => {
      counts.requestBytes += chunk.length
      if (counts.requestBytes <= cutAt) return chunk
      cutAt = Number.POSITIVE_INFINITY
      cut()
      return undefined
    })
    forward(upstream, client, (chunk) => {
      counts.replyBytes += chunk.length
      if (mode === 'deaf') return undefined
      const at = isKafka ? chunk.indexOf(advertised) : -1
      if (at >= 0) kafkaEndpoint(hostname, advertisedPort ?? port).copy(chunk, at)
      return chunk
    })
  })
  await once(server.listen(port, '127.0.0.1'), 'listening')

  function cut() {
    for (const socket of sockets) socket.destroy()
  }

  return {
    address: target.replace(`${hostname}:${targetPort}`, `${isKafka ? hostname : '127.0.0.1'}:${port}`),
    /** What has reached the proxy so far. */
    counts,
    /** Cuts the open connections. New ones work. */
    cut,
    /** Cuts them once this many more bytes of requests have passed. */
    cutAfter(bytes: number) {
      cutAt = counts.requestBytes + bytes
    },
    /** Cuts the open connections and resets new ones, until `restore`. */
    down() {
      mode = 'down'
      cut()
    },
    /** Holds all bytes, both ways, until `restore` lets them through. */
    stall() {
      mode = 'stalled'
      for (const socket of sockets) socket.pause()
    },
    /** Lets requests through and throws the replies away, until `restore` cuts those connections. */
    dropReplies() {
      mode = 'deaf'
    },
    restore() {
      if (mode === 'deaf') cut()
      mode = 'open'
      for (const socket of sockets) socket.resume()
    },
    async close() {
      cut()
      await once(server.close(), 'close')
    },
  }
}
