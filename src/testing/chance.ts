/** Mixes text or a number into a 32-bit hash. */
export function mix(hash: number, part: string | number): number {
  const text = String(part)
  let mixed = hash ^ 0x811c9dc5
  for (let at = 0; at < text.length; at++) mixed = Math.imul(mixed ^ text.charCodeAt(at), 0x01000193)
  return scramble(mixed)
}

function scramble(value: number): number {
  const first = Math.imul(value ^ (value >>> 16), 0x85ebca6b)
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35)
  return (second ^ (second >>> 16)) >>> 0
}

/** The seed that follows this one. The sequence repeats only after 2^32 seeds. */
export function nextSeed(seed: number): number {
  return (seed + 0x9e3779b9) % 2 ** 32
}

/** A seeded source of random choices. */
export class Chance {
  #state: number

  constructor(seed: number, purpose: string) {
    this.#state = mix(mix(0, seed), purpose)
  }

  /** From 0 up to, but not including, 1. */
  fraction(): number {
    this.#state = nextSeed(this.#state)
    return scramble(this.#state) / 2 ** 32
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[Math.floor(this.fraction() * items.length)] as Item
  }
}
