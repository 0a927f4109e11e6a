export interface Output {
  write(text: string): unknown
  readonly isTTY?: boolean
}

/** All that a command knows of its process. */
export interface Io {
  readonly cwd: string
  readonly env: Readonly<Record<string, string | undefined>>
  readonly stdout: Output
  readonly stderr: Output
}

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const

export type Paint = (style: keyof typeof STYLES, text: string) => string

export function isTerminal(output: Output, env: Io['env']): boolean {
  return output.isTTY === true && env.TERM !== 'dumb'
}

/** Colours text on a terminal, unless NO_COLOR is set. */
export function paintFor(output: Output, env: Io['env']): Paint {
  if (!isTerminal(output, env) || env.NO_COLOR) return (_style, text) => text
  return (style, text) => `\u001b[${STYLES[style]}m${text}\u001b[0m`
}

/** Spells out control characters, so that text from a contract cannot steer a terminal or begin a line of a log. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029\ufffe\uffff]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}
