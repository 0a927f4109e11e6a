/// <reference path="./untyped.d.ts" />
import crc32c from 'crc-32/crc32c.js'
import type { Message } from '../../broker.js'
import { BATCH } from './batch-layout.js'

/** Below this length, copying ASCII in JavaScript is cheaper than a call into Node. */
const SHORT_TEXT = 64
const MAX_VARINT_BYTES = 5

function writeVarint(bytes: Buffer, start: number, value: number): number {
  let at = start
  let rest = (value << 1) ^ (value >> 31)
  for (; rest > 0x7f; rest >>>= 7) bytes[at++] = rest | 0x80
  bytes[at] = rest
  return at + 1
}

function varintBytes(length: number): number {
  return length < 1 << 6 ? 1 : length < 1 << 13 ? 2 : length < 1 << 20 ? 3 : length < 1 << 27 ? 4 : 5
}

/** Writes at `start` the length of what lies from `body` to `end`, moving that if the gap left was the wrong size. */
function writeLength(bytes: Buffer, start: number, body: number, end: number): number {
  const length = end - body
  const target = start + varintBytes(length)
  if (target !== body) bytes.copyWithin(target, body, end)
  return writeVarint(bytes, start, length) + length
}

function writeText(bytes: Buffer, start: number, text: string): number {
  const { length } = text
  if (length < SHORT_TEXT) {
    let seen = 0
    for (let index = 0; index < length; index++) {
      const code = text.charCodeAt(index)
      seen |= code
      bytes[start + 1 + index] = code
    }
    if (seen < 0x80) return writeVarint(bytes, start, length) + length
  }
  const body = start + varintBytes(length)
  return writeLength(bytes, start, body, body + bytes.write(text, body))
}

/** Encodes record batches straight into one reused buffer. kafkajs's encoder allocates for every record and header. */
export class BatchEncoder {
  #bytes = Buffer.alloc(0)
  #end = 0

  /** How many bytes the batches so far take. */
  get size(): number {
    return this.#end
  }

  /** Frees the buffer for new batches, which overwrite the old. */
  reset(): void {
    this.#end = 0
  }

  /** Encodes as many of the messages from `start` as fit in a batch of `maxBytes`, and at least one. */
  encode(messages: readonly Message[], start: number, maxBytes: number): { bytes: Buffer; count: number } {
    const begin = this.#end
    this.#end += BATCH.records
    let count = 0
    while (start + count < messages.length) {
      const end = this.#writeRecord(messages[start + count] as Message, count)
      if (end - begin > maxBytes && count > 0) break
      this.#end = end
      count++
    }
    const bytes = this.#bytes.subarray(begin, this.#end).fill(0, 0, BATCH.records)
    const now = BigInt(Date.now())
    bytes.writeInt32BE(bytes.length - BATCH.leaderEpoch, BATCH.length)
    bytes.writeInt32BE(-1, BATCH.leaderEpoch)
    bytes[BATCH.magic] = 2
    bytes.writeInt32BE(count - 1, BATCH.lastOffsetDelta)
    bytes.writeBigInt64BE(now, BATCH.firstTimestamp)
    bytes.writeBigInt64BE(now, BATCH.maxTimestamp)
    // No producer id, epoch or sequence. With them Kafka may take a new batch for a repeat of one whose reply was lost.
    bytes.fill(0xff, BATCH.producerId, BATCH.count)
    bytes.writeInt32BE(count, BATCH.count)
    bytes.writeInt32BE(crc32c.buf(bytes.subarray(BATCH.attributes)), BATCH.crc)
    return { bytes, count }
  }

  #writeRecord({ key, value, headers }: Message, offsetDelta: number): number {
    let characters = (key?.length ?? 0) + value.length
    let headerCount = 0
    for (const name in headers) {
      characters += name.length + (headers[name] as string).length
      headerCount++
    }
    const bytes = this.#reserve(3 * characters + MAX_VARINT_BYTES * (2 * headerCount + 6))
    const body = this.#end + varintBytes(characters + 2 * headerCount + 8)
    // The record's attributes, and its time relative to the batch's.
    bytes[body] = 0
    bytes[body + 1] = 0
    let at = writeVarint(bytes, body + 2, offsetDelta)
    at = key === null ? writeVarint(bytes, at, -1) : writeText(bytes, at, key)
    at = writeVarint(bytes, writeText(bytes, at, value), headerCount)
    for (const name in headers) at = writeText(bytes, writeText(bytes, at, name), headers[name] as string)
    return writeLength(bytes, this.#end, body, at)
  }

  #reserve(more: number): Buffer {
    if (this.#end + more > this.#bytes.length) {
      const grown = Buffer.allocUnsafeSlow(2 * this.#end + more)
      this.#bytes.copy(grown, 0, 0, this.#end)
      this.#bytes = grown
    }
    return this.#bytes
  }
}
