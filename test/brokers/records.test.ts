import fc from 'fast-check'
import Decoder from 'kafkajs/src/protocol/decoder.js'
import referenceDecode from 'kafkajs/src/protocol/recordBatch/v0/decoder.js'
import snappy from 'snappyjs'
import { expect, test } from 'vitest'
import { decodeBatch, splitBatches } from '../../src/brokers/kafka/wire/decode-batch.js'
import { decompress } from '../../src/brokers/kafka/wire/decompress.js'
import { BatchEncoder } from '../../src/brokers/kafka/wire/encode-batch.js'
import { numbered, textOf } from './support.js'

const source = { topic: 'orders', partition: 0 }

async function decode(bytes: Buffer, fromOffset = 0) {
  const deliveries = []
  for (const batch of splitBatches(bytes, [])) await decodeBatch(batch, source, fromOffset, deliveries)
  return deliveries
}

// Lengths around those at which a length takes one more byte, in characters of one to four bytes.
const length = fc.oneof(fc.nat(70), fc.integer({ min: 2020, max: 2740 }), fc.integer({ min: 8100, max: 8200 }))
const text = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.tuple(fc.constantFrom('a', 'é', '注', '🧾'), length).map(([unit, times]) => unit.repeat(times)),
)
const message = fc.record({
  key: fc.option(text),
  value: text,
  headers: fc.dictionary(fc.constantFrom('a', 'b', 'é', 'Ã©', 'ce_id'), text),
})

test('what is encoded is read back alike by our decoder and by kafkajs’s', async () => {
  const encoder = new BatchEncoder()
  const property = fc.asyncProperty(fc.array(message, { minLength: 1 }), async (messages) => {
    encoder.reset()
    const { bytes } = encoder.encode(messages, 0, 1 << 30)
    const ours = await decode(bytes)
    expect(ours.map((each) => ({ key: each.key, value: textOf(each), headers: each.headers }))).toEqual(messages)
    const { records } = await referenceDecode(new Decoder(bytes))
    const theirs = records.map(({ key, value, headers }) => ({
      key: key?.toString() ?? null,
      value: String(value),
      headers: Object.fromEntries(Object.entries(headers).map(([name, bytes]) => [name, String(bytes)])),
    }))
    expect(theirs).toEqual(messages)
  })
  await fc.assert(property, { seed: 1, numRuns: 300 })
})

test('a batch is read from the offset asked for, and one cut short is left for the next fetch', async () => {
  const { bytes } = new BatchEncoder().encode(numbered('orders', 5), 0, 1 << 20)
  for (let kept = 0; kept < bytes.length; kept++) {
    expect((await decode(Buffer.concat([bytes, bytes.subarray(0, kept)]), 3)).map(textOf)).toEqual(['3', '4'])
  }
})

test('a damaged batch is refused with its place', async () => {
  const { bytes } = new BatchEncoder().encode(numbered('orders', 5), 0, 1 << 20)
  bytes[bytes.length - 2] ^= 1
  await expect(decode(bytes)).rejects.toThrow('offset 0 of orders-0: its checksum is wrong')
})

test('snappy is also read without Java’s framing, as librdkafka writes it', async () => {
  const plain = Buffer.from('event '.repeat(1000))
  expect(await decompress(2, snappy.compress(plain))).toEqual(plain)
})
