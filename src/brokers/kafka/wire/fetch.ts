/// <reference path="./untyped.d.ts" />
import Decoder from 'kafkajs/src/protocol/decoder.js'
import protocol from 'kafkajs/src/protocol/requests/index.js'
import type { Connection } from './connection.js'
import type { AbortedTransaction } from './decode-batch.js'
import { throwIfRefused } from './errors.js'
import { byTopic, nameOf, type TopicPartition } from './replies.js'

export const READ_COMMITTED = 1

const MAX_PARTITION_BYTES = 1 << 20
const MAX_REPLY_BYTES = 4 << 20

export interface Fetched {
  readonly errorCode: number
  readonly aborted: readonly AbortedTransaction[]
  readonly records: Buffer
}

interface FetchReply {
  readonly clientSideThrottleTime: number
  readonly errorCode: number
  readonly partitions: Map<string, Fetched>
}

/** Leaves the records as bytes, so that what is read ahead costs no more memory than its size. */
function decode(bytes: Buffer): FetchReply {
  const decoder = new Decoder(bytes)
  const reply: FetchReply = {
    clientSideThrottleTime: decoder.readInt32(),
    errorCode: decoder.readInt16(),
    partitions: new Map(),
  }
  const int64 = (): number => Number(decoder.readInt64().toString())
  // The session's id.
  decoder.forward(4)
  decoder.readArray(() => {
    const topic = decoder.readString()
    decoder.readArray(() => {
      const partition = decoder.readInt32()
      const errorCode = decoder.readInt16()
      // The high watermark, the last stable offset and the log's start.
      decoder.forward(24)
      const aborted = decoder.readArray(() => ({ producerId: int64(), firstOffset: int64() }))
      const records = decoder.readBytes() ?? Buffer.alloc(0)
      reply.partitions.set(nameOf({ topic, partition }), { errorCode, aborted, records })
    })
  })
  return reply
}

/** Fetches committed records, by the partitions' names. When the reply is full, those listed first are served. */
export async function fetch(
  connection: Connection,
  positions: readonly (TopicPartition & { offset: number })[],
  waitMs: number,
): Promise<Map<string, Fetched>> {
  // Version 10 is the first that may return zstd.
  const { request, response } = protocol.requests.Fetch.protocol({ version: 10 })({
    isolationLevel: READ_COMMITTED,
    maxWaitTime: waitMs,
    minBytes: 1,
    maxBytes: MAX_REPLY_BYTES,
    topics: byTopic(
      positions.map(({ topic, partition, offset }) => ({
        topic,
        partition,
        fetchOffset: offset,
        maxBytes: MAX_PARTITION_BYTES,
      })),
    ),
  })
  const reply = (await connection.exchange({ request, response: { ...response, decode } })) as FetchReply
  throwIfRefused(reply.errorCode, 'a fetch')
  return reply.partitions
}
