const MULTIPLIER = 0x5bd1e995
const SEED = 0x9747b28c

let scratch = Buffer.allocUnsafe(256)

/** The partition that Kafka's Java client gives this key: MurmurHash2 of its UTF-8, without the sign bit. */
export function partitionOf(key: string, partitions: number): number {
  if (scratch.length < 3 * key.length) scratch = Buffer.allocUnsafe(3 * key.length)
  const length = scratch.write(key)
  const rest = length % 4
  let hash = SEED ^ length
  for (let at = 0; at < length - rest; at += 4) {
    const word = Math.imul(scratch.readInt32LE(at), MULTIPLIER)
    hash = Math.imul(hash, MULTIPLIER) ^ Math.imul(word ^ (word >>> 24), MULTIPLIER)
  }
  if (rest > 0) hash = Math.imul(hash ^ scratch.readUIntLE(length - rest, rest), MULTIPLIER)
  hash = Math.imul(hash ^ (hash >>> 13), MULTIPLIER)
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitions
}
