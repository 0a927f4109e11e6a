import { isObject, pointerStep } from '../../contract/json.js'
import type { Place } from '../model.js'
import type { OffsetOf } from './syntax.js'

/** The text of one file. */
export class Source {
  readonly file: string
  readonly #text: string
  readonly #offsetOf: OffsetOf
  /** Lines are counted only as far as a place has been asked for. */
  readonly #lineStarts = [0]
  #lineEnd: RegExp | undefined = /\r\n?|\n/g

  constructor(file: string, text: string, offsetOf: OffsetOf = () => 0) {
    this.file = file
    this.#text = text
    this.#offsetOf = offsetOf
  }

  placeOf(path: readonly string[]): Place {
    return this.placeAt(path.length === 0 ? 0 : this.#offsetOf(path))
  }

  placeAt(offset: number): Place {
    const starts = this.#lineStarts
    while (this.#lineEnd && (starts.at(-1) as number) <= offset) {
      if (this.#lineEnd.test(this.#text)) starts.push(this.#lineEnd.lastIndex)
      else this.#lineEnd = undefined
    }
    let [low, high] = [0, starts.length]
    while (high - low > 1) {
      const middle = (low + high) >>> 1
      if ((starts[middle] ?? 0) <= offset) low = middle
      else high = middle
    }
    return { file: this.file, line: low + 1, column: offset - (starts[low] ?? 0) + 1 }
  }
}

/** A value in a file, which knows where it was written. */
export class Node {
  // Only declared: one is made for each step into a document, and class fields would be set twice.
  declare readonly source: Source
  declare readonly value: unknown
  declare readonly parent: Node | undefined
  declare readonly key: string
  declare private knownId: string | undefined

  constructor(source: Source, value: unknown, parent?: Node, key = '') {
    this.source = source
    this.value = value
    this.parent = parent
    this.key = key
    this.knownId = undefined
  }

  get root(): Node {
    return this.parent?.root ?? this
  }

  get path(): string[] {
    return this.parent ? [...this.parent.path, this.key] : []
  }

  /** The same for any two nodes at one place in one file. */
  get id(): string {
    this.knownId ??= this.parent ? this.parent.id + pointerStep(this.key) : `${this.source.file}#`
    return this.knownId
  }

  /** The value as text, if it is text or a number that YAML read from it. */
  get text(): string | undefined {
    return typeof this.value === 'string' || typeof this.value === 'number' ? String(this.value) : undefined
  }

  /** The target of the `$ref` that this node holds, as written. */
  get reference(): string | undefined {
    return isObject(this.value) && typeof this.value.$ref === 'string' ? this.value.$ref : undefined
  }

  /** The field or item under `key`, even if it is null. */
  at(key: string): Node | undefined {
    const { value } = this
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined
    return new Node(this.source, (value as Record<string, unknown>)[key], this, key)
  }

  /** The field under `key`, unless it was left empty. */
  get(key: string): Node | undefined {
    const child = this.at(key)
    return child?.value === null ? undefined : child
  }

  children(): Node[] {
    const { value } = this
    if (typeof value !== 'object' || value === null) return []
    return Object.keys(value).map((key) => new Node(this.source, (value as Record<string, unknown>)[key], this, key))
  }

  place(): Place {
    return this.source.placeOf(this.path)
  }
}

/** Calls `visit` for `node` and each mapping below it. */
export function forEachMapping(node: Node, visit: (mapping: Node) => void): void {
  const value = node.value as Record<string, unknown>
  if (isObject(value)) visit(node)
  for (const key of Object.keys(Object(value))) {
    const child = value[key]
    if (typeof child === 'object' && child !== null) forEachMapping(new Node(node.source, child, node, key), visit)
  }
}
