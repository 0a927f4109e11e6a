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

/** Where the key or item at a path starts, or else its nearest parent. */
export type OffsetOf = (path: readonly string[]) => number

/**
 * Reads one way of writing JSON values down. `expectsFindings` says that positions are likely to be asked for.
 *
 * @throws {SyntaxFault}
 */
export type Syntax = (text: string, expectsFindings: boolean) => { value: unknown; offsetOf: OffsetOf }

/** Puts off a second parse until a position is asked for. */
export function whenAsked(locate: () => OffsetOf): OffsetOf {
  let offsetOf: OffsetOf | undefined
  return (path) => {
    offsetOf ??= locate()
    return offsetOf(path)
  }
}

/** A parser's complaint, or the likelier cause behind it. */
export function invalid(language: string, text: string, offset: number, complaint: string): SyntaxFault {
  let cause = complaint
  if (/^<{7} /m.test(text)) cause = 'the file holds the markers of a merge conflict'
  else if (/^\s*```/.test(text)) cause = 'the file starts with a Markdown code fence'
  return new SyntaxFault('invalid-syntax', offset, `This is not valid ${language}: ${cause}.`)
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
