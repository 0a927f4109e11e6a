import { isObject } from '../contract/json.js'

// Every piece of an author's text reaches the output through one of these functions, and so stays text.

/** Line breaks, and the characters that are invisible or reorder what a reviewer sees. */
const UNSAFE = /[\p{Cc}\p{Cs}\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff]/gu
const PLAIN = /^[ -&(-[\]-~]*$/

export function quote(text: string): string {
  if (PLAIN.test(text)) return `'${text}'`
  const escaped = text
    .replace(/['\\]/g, '\\$&')
    .replace(UNSAFE, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`)
  return `'${escaped}'`
}

export function propertyKey(name: string): string {
  // Written plainly, even in quotes, `__proto__` sets an object's prototype.
  if (name === '__proto__') return `['__proto__']`
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : quote(name)
}

/** A doc comment and its line break, or nothing. `tags` are ours; in `text`, nothing can end the comment or be a tag. */
export function docComment(text: string | undefined, tags: readonly string[] = [], indent = ''): string {
  if (!text && tags.length === 0) return ''
  const prose = (text?.trim() || undefined)?.split(/\r\n?|\n/).map((line) => line.replace(/(?<![\w.])@(?=\w)/g, '\\@'))
  const lines = [...(prose ?? []), ...tags].map((line) => line.replace(UNSAFE, ' ').replaceAll('*/', '*\\/').trimEnd())
  if (lines.length < 2) return lines.length === 0 ? '' : `${indent}/** ${lines[0]} */\n`
  return `${indent}/**\n${lines.map((line) => `${indent} *${line && ` ${line}`}\n`).join('')}${indent} */\n`
}

const LINE_WIDTH = 100

/** A JSON value as an expression: on one line where that is short, else with one entry on each line. */
export function literal(value: unknown, indent = ''): string {
  if (typeof value === 'string') return quote(value)
  if (typeof value !== 'object' || value === null) return String(value)
  const inner = `${indent}  `
  const entries = isObject(value)
    ? Object.keys(value).map((name) => `${propertyKey(name)}: ${literal(value[name], inner)}`)
    : (value as unknown[]).map((item) => literal(item, inner))
  return enclose(entries, isObject(value) ? '{}' : '[]', indent)
}

export function enclose(entries: readonly string[], brackets: '{}' | '[]', indent: string): string {
  if (entries.length === 0) return brackets
  const [open, close] = brackets
  let width = indent.length
  for (const entry of entries) width += entry.length + 2
  if (width < LINE_WIDTH && !entries.some((entry) => entry.includes('\n'))) {
    return open === '{' ? `{ ${entries.join(', ')} }` : `[${entries.join(', ')}]`
  }
  return `${open}\n${indent}  ${entries.join(`,\n${indent}  `)},\n${indent}${close}`
}
