/// <reference path="./untyped.d.ts" />
import crc32c from 'crc-32/crc32c.js'
import { EventsealError, messageOf } from '../../../contract/errors.js'
import type { Delivery } from '../../broker.js'
import { addHeader, type Headers } from '../../reading/headers.js'
import { ATTRIBUTE, BATCH } from './batch-layout.js'
import { decompress } from './decompress.js'
import { nameOf, type TopicPartition } from './replies.js'

export interface AbortedTransaction {
  readonly producerId: number
  readonly firstOffset: number
}

/** A whole record batch, not yet decoded. */
export interface RawBatch {
  readonly bytes: Buffer
  readonly nextOffset: number
  /** A transaction's marker, or records that were aborted. */
  readonly hidden: boolean
}

const int64At = (bytes: Buffer, at: number): number => Number(bytes.readBigInt64BE(at))

/** Splits what a fetch returned, leaving off a last batch that the size limit cut short. */
export function splitBatches(records: Buffer, aborted: readonly AbortedTransaction[]): RawBatch[] {
  const upcoming = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset)
  const aborting = new Set<number>()
  const batches: RawBatch[] = []
  for (let at = 0; at + BATCH.magic < records.length; ) {
    if (records[at + BATCH.magic] !== 2) {
      throw new EventsealError('BATCH_UNREADABLE', 'The topic holds messages in a format older than Kafka 0.11.')
    }
    const end = at + BATCH.leaderEpoch + records.readUInt32BE(at + BATCH.length)
    if (end > records.length) break
    const bytes = records.subarray(at, end)
    const nextOffset = int64At(bytes, BATCH.baseOffset) + bytes.readInt32BE(BATCH.lastOffsetDelta) + 1
    const attributes = bytes.readInt16BE(BATCH.attributes)
    let hidden = (attributes & ATTRIBUTE.control) !== 0
    if (attributes & ATTRIBUTE.transactional) {
      while ((upcoming.at(-1)?.firstOffset ?? nextOffset) < nextOffset) {
        aborting.add((upcoming.pop() as AbortedTransaction).producerId)
      }
      const producerId = int64At(bytes, BATCH.producerId)
      if (hidden) aborting.delete(producerId)
      else hidden = aborting.has(producerId)
    }
    batches.push({ bytes, nextOffset, hidden })
    at = end
  }
  return batches
}

class RecordReader {
  readonly #bytes: Buffer
  #at = 0
  /** The text last read in each place of a record. Most headers repeat, and comparing costs less than decoding. */
  readonly #recent: string[] = []

  constructor(bytes: Buffer) {
    this.#bytes = bytes
  }

  varint(): number {
    let value = 0
    for (let scale = 1; ; scale *= 128) {
      const byte = this.#bytes[this.#at++]
      if (byte === undefined) throw new Error('a record is cut short')
      value += (byte & 0x7f) * scale
      if (byte < 0x80) return value % 2 === 0 ? value / 2 : -(value + 1) / 2
    }
  }

  bytes(): Uint8Array | null {
    const length = this.varint()
    if (length < 0) return null
    this.#at += length
    return new Uint8Array(this.#bytes.buffer, this.#bytes.byteOffset + this.#at - length, length)
  }

  text(place: number): string | null {
    const length = this.varint()
    if (length < 0) return null
    const bytes = this.#bytes
    const start = this.#at
    this.#at += length
    const recent = this.#recent[place]
    if (recent?.length === length) {
      let index = length - 1
      while (index >= 0 && recent.charCodeAt(index) === bytes[start + index] && recent.charCodeAt(index) < 0x80) index--
      if (index < 0) return recent
    }
    const text = bytes.toString('utf8', start, start + length)
    this.#recent[place] = text
    return text
  }
}

/** Appends to `deliveries` the batch's records at or after `fromOffset`, and gives its size uncompressed. */
export async function decodeBatch(
  { bytes }: RawBatch,
  source: TopicPartition,
  fromOffset: number,
  deliveries: Delivery[],
): Promise<number> {
  const { topic, partition } = source
  const baseOffset = int64At(bytes, BATCH.baseOffset)
  const attributes = bytes.readInt16BE(BATCH.attributes)
  const brokerTime = (attributes & ATTRIBUTE.logAppendTime) !== 0
  const baseTime = int64At(bytes, brokerTime ? BATCH.maxTimestamp : BATCH.firstTimestamp)
  const count = bytes.readInt32BE(BATCH.count)
  // Compaction can leave a batch with no record, and then nothing to decompress.
  if (count === 0) return 0
  try {
    if (crc32c.buf(bytes.subarray(BATCH.attributes)) !== bytes.readInt32BE(BATCH.crc)) {
      throw new Error('its checksum is wrong')
    }
    const records = await decompress(attributes & ATTRIBUTE.codec, bytes.subarray(BATCH.records))
    const reader = new RecordReader(records)
    for (let index = 0; index < count; index++) {
      // The record's length, and its attributes, which are always zero.
      reader.varint()
      reader.varint()
      const timeDelta = reader.varint()
      const offset = baseOffset + reader.varint()
      const key = reader.text(0)
      const value = reader.bytes()
      const headers: Headers = {}
      for (let place = 1, end = 2 * reader.varint(); place < end; place += 2) {
        addHeader(headers, reader.text(place) ?? '', reader.text(place + 1) ?? '')
      }
      const timestamp = brokerTime ? baseTime : baseTime + timeDelta
      if (offset >= fromOffset)
        deliveries.push({ topic, partition, offset: String(offset), timestamp, key, value, headers })
    }
    return records.length
  } catch (cause) {
    const message = `Cannot read the batch at offset ${baseOffset} of ${nameOf(source)}: ${messageOf(cause)}.`
    throw new EventsealError('BATCH_UNREADABLE', message, { cause })
  }
}
