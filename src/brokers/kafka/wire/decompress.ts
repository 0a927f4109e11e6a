/// <reference path="./untyped.d.ts" />
import { promisify } from 'node:util'

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1')
const XERIAL_HEADER_BYTES = 16

/** Java's client frames snappy as blocks with their lengths, and librdkafka writes one bare block. */
function snappyBlocks(bytes: Buffer): Buffer[] {
  if (!XERIAL_MAGIC.equals(bytes.subarray(0, XERIAL_MAGIC.length))) return [bytes]
  const blocks: Buffer[] = []
  for (let at = XERIAL_HEADER_BYTES; at < bytes.length; ) {
    const end = at + 4 + bytes.readUInt32BE(at)
    blocks.push(bytes.subarray(at + 4, end))
    at = end
  }
  return blocks
}

/** By their number in a batch's attributes. Each loads when it is first needed. */
const CODECS: readonly ((bytes: Buffer) => Promise<Uint8Array>)[] = [
  async (bytes) => bytes,
  async (bytes) => promisify((await import('node:zlib')).gunzip)(bytes),
  async (bytes) => {
    const { default: snappy } = await import('snappyjs')
    return Buffer.concat(snappyBlocks(bytes).map((block) => snappy.uncompress(block)))
  },
  async (bytes) => (await import('lz4js')).default.decompress(bytes),
  async (bytes) => (await import('fzstd')).decompress(bytes),
]

export async function decompress(codec: number, bytes: Buffer): Promise<Buffer> {
  const decode = CODECS[codec]
  if (!decode) throw new Error(`compression ${codec} is unknown`)
  const plain = await decode(bytes)
  return Buffer.from(plain.buffer, plain.byteOffset, plain.byteLength)
}
