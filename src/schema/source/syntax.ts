/** The text of a file cannot be read. */
export class SyntaxFault extends Error {
  readonly rule: string
  /** Where in the text. */
  readonly offset: number

  constructor(rule: string, offset: number, message: string) {
    super(message)
    this.rule = rule
    this.offset = offset
  }
}

/** A way of writing JSON values down. */
export interface Syntax {
  /** @throws {SyntaxFault} */
  parse(text: string): unknown
  /** Reads valid text again, more slowly, to tell where the key or item at a path starts, or its nearest parent. */
  locate(text: string): (path: readonly string[]) => number
}

export function duplicateKey(offset: number, key: string | undefined): SyntaxFault {
  const subject = key === undefined ? 'This key' : `The key "${key}"`
  return new SyntaxFault(
    'duplicate-key',
    offset,
    `${subject} is a duplicate: it appears twice in one mapping. Keep one.`,
  )
}

export function tooDeep(offset: number, limit: number): SyntaxFault {
  const message = `The nesting here is past the limit of ${limit} levels. Move a part out and refer to it with $ref.`
  return new SyntaxFault('limit-exceeded', offset, message)
}
