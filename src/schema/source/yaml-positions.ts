import type { State } from 'js-yaml'

interface Written {
  readonly value: unknown
  readonly offset: number
}

/** Notes where each value of a YAML text starts, as cheaply as it can. Most are never asked for. */
export class Positions {
  readonly #text: string
  /** Every key and value in the order in which it ended, so each comes after all that it holds. */
  readonly #values: unknown[] = []
  /** For each of those: where it starts, and the index of the first thing inside it. */
  readonly #marks: number[] = []
  readonly #open: number[] = []
  readonly #offsets = new Map<unknown, Map<string, number>>()
  #indexes: Map<unknown, number> | undefined

  constructor(text: string) {
    this.#text = text
  }

  readonly listener = (event: 'open' | 'close', state: State): void => {
    if (event === 'open') {
      this.#open.push(this.#values.length, state.position)
    } else {
      this.#values.push(state.result)
      this.#marks.push(this.#open.pop() as number, this.#open.pop() as number)
    }
  }

  /** Where the key or item at `path` below `root` starts, or else its nearest parent. */
  offsetOf(root: unknown, path: readonly string[]): number {
    let value = root
    let offset = 0
    for (const key of path) {
      const found = this.#offsetsIn(value).get(key)
      if (found === undefined) break
      value = (value as Record<string, unknown>)[key]
      offset = found
    }
    const blank = /\s*(?:#.*\s*)*/y
    blank.lastIndex = offset
    return value !== root && blank.test(this.#text) ? blank.lastIndex : offset
  }

  #offsetsIn(value: unknown): Map<string, number> {
    let offsets = this.#offsets.get(value)
    if (!offsets) {
      // A mapping can be merged into itself, which is refused at a place that is found here.
      this.#offsets.set(value, new Map())
      const written = this.#writtenIn(value)
      offsets = Array.isArray(value) ? itemOffsets(value, written) : this.#keyOffsets(written)
      this.#offsets.set(value, offsets)
    }
    return offsets
  }

  #writtenIn(collection: unknown): Written[] {
    const firstIn = (index: number): number => this.#marks[2 * index + 1] as number
    if (!this.#indexes) {
      this.#indexes = new Map()
      // An alias ends with its anchor's value, and the anchor is the earlier.
      for (let index = this.#values.length - 1; index >= 0; index--) {
        const value = this.#values[index]
        if (isCollection(value) && firstIn(index) < index) this.#indexes.set(value, index)
      }
    }
    const end = this.#indexes.get(collection) ?? 0
    const written: Written[] = []
    for (let index = end - 1; index >= firstIn(end); index = firstIn(index) - 1) {
      written.push({ value: this.#values[index], offset: this.#marks[2 * index] as number })
    }
    return written.reverse()
  }

  #keyOffsets(written: Written[]): Map<string, number> {
    const offsets = new Map<string, number>()
    for (let index = 0; index < written.length; index += 2) {
      const { value: key, offset } = written[index] as Written
      if (!isCollection(key)) offsets.set(String(key), offset)
      for (const merged of key === '<<' ? [written[index + 1]?.value].flat() : []) {
        for (const [name, at] of this.#offsetsIn(merged)) if (!offsets.has(name)) offsets.set(name, at)
      }
    }
    return offsets
  }
}

function itemOffsets(items: unknown[], written: Written[]): Map<string, number> {
  const offsets = new Map<string, number>()
  let next = 0
  for (const [index, item] of items.entries()) {
    const child = written[next]
    // An empty item is not among those written.
    if (!child || (item === null && child.value !== null)) continue
    offsets.set(String(index), child.offset)
    next++
  }
  return offsets
}

export function isCollection(value: unknown): value is object {
  return typeof value === 'object' && value !== null
}
