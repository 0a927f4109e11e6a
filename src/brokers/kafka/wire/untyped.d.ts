// The parts of kafkajs below its public API, which is why its version is pinned, and two codecs that ship no types.

declare module 'kafkajs/src/network/connection.js' {
  import type { Socket } from 'node:net'

  export interface Exchange {
    request: { apiKey: number; apiVersion: number; apiName: string; encode(): unknown }
    response: { decode(bytes: Buffer): unknown; parse(decoded: unknown): unknown }
  }
  export type Versions = Record<number, { maxVersion: number }>

  export default class Connection {
    constructor(options: object)
    socket?: Socket
    requestQueue: {
      pending: unknown[]
      push(request: { entry: object; expectResponse: boolean; sendRequest(): void }): void
      maybeThrottle(ms: number): void
      scheduleCheckPendingRequests(): void
      destroy(): void
    }
    nextCorrelationId(): number
    connect(): Promise<unknown>
    authenticate(): Promise<void>
    setVersions(versions: Versions): void
    setSupportAuthenticationProtocol(supported: boolean): void
    send(exchange: Exchange): Promise<unknown>
    rejectRequests(error: Error): void
  }
}

declare module 'kafkajs/src/protocol/requests/index.js' {
  import type { Exchange, Versions } from 'kafkajs/src/network/connection.js'

  type Build = (fields: object) => Exchange
  interface Api {
    protocol(options: { version: number }): Build
  }
  const exported: {
    requests: Record<string, Api> & Record<'ApiVersions' | 'Produce' | 'Fetch', Api>
    lookup(versions: Versions): (apiKey: number | undefined, api: Api | undefined) => Build
  }
  export default exported
}

declare module 'kafkajs/src/protocol/requests/apiKeys.js' {
  const apiKeys: Record<string, number>
  export default apiKeys
}

declare module 'kafkajs/src/protocol/error.js' {
  const exported: { createErrorFromCode(code: number): Error & { type: string; retriable: boolean } }
  export default exported
}

declare module 'kafkajs/src/protocol/decoder.js' {
  export default class Decoder {
    constructor(bytes: Buffer)
    forward(bytes: number): void
    readInt16(): number
    readInt32(): number
    readInt64(): { toString(): string }
    readString(): string
    readBytes(): Buffer | null
    readArray<Item>(readItem: () => Item): Item[]
  }
}

declare module 'kafkajs/src/network/socketFactory.js' {
  export default function socketFactory(): import('kafkajs').ISocketFactory
}

declare module 'snappyjs' {
  const exported: { uncompress(block: Buffer): Buffer }
  export default exported
}

declare module 'lz4js' {
  const exported: { decompress(frame: Uint8Array): Uint8Array }
  export default exported
}

declare module 'crc-32/crc32c.js' {
  const exported: { buf(bytes: Uint8Array): number }
  export default exported
}
