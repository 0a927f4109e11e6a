import * as jsYaml from 'js-yaml'
import { LIMITS } from '../limits.js'
import { duplicateKey, invalid, type OffsetOf, type Syntax, SyntaxFault, tooDeep, whenAsked } from './syntax.js'
import { isCollection, Positions } from './yaml-positions.js'

// js-yaml 5 refuses a closing bracket or a quoted line that is not indented, and people write both.
// YAML 1.2's core schema leaves NO and 2024-01-01 as text. Merge keys are from 1.1, and people use them.
const MERGE = new jsYaml.Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' })
const OPTIONS = {
  schema: jsYaml.CORE_SCHEMA.extend({ implicit: [MERGE] }),
  maxDepth: LIMITS.nesting + 2,
  maxTotalMergeKeys: LIMITS.aliasedValues,
}

/** V8 compiles the parser for the YAML that it has met so far, and starts again at each new kind. This has the usual ones. */
const SAMPLE = `a:\n  list: [x, yy, 1, true]\n  quote: 'q'\n  d: 200 # c\n\n  e: a b.\n  f:\n    - g: 0\n    - "h"\n`
const SAMPLE_ABOVE_LENGTH = 100_000

export const yaml: Syntax = (text, expectsFindings) => {
  if (text.length > SAMPLE_ABOVE_LENGTH) for (let round = 0; round < 6; round++) yaml(SAMPLE, round % 2 === 1)
  // YAML takes these for part of the key, and so would quietly read another structure.
  if (text.includes('\u00a0')) refuseNoBreakSpace(text, /^[ -]*\u00a0(?=[\u00a0 ]*[\w$-]+:\s)/m)
  const positions = expectsFindings ? new Positions(text) : undefined
  const [value, ...others] = read(text, positions?.listener).filter((document) => document !== null)
  if (others.length > 0) {
    const separator = text.indexOf('\n---') + 1
    throw new SyntaxFault('invalid-syntax', separator, 'The file holds several YAML documents. Give each its own file.')
  }
  const offsetOf: OffsetOf = positions
    ? (path) => positions.offsetOf(value, path)
    : whenAsked(() => yaml(text, true).offsetOf)
  if (text.includes('&') && text.includes('*')) limitAliases(value, offsetOf)
  return { value, offsetOf }
}

function read(text: string, listener: jsYaml.LoadOptions['listener']): unknown[] {
  try {
    return jsYaml.loadAll(text, null, { ...OPTIONS, listener })
  } catch (error) {
    if (!(error instanceof jsYaml.YAMLException)) throw error
    throw explain(error.reason, error.mark?.position ?? 0, text)
  }
}

function explain(reason: string, offset: number, text: string): SyntaxFault {
  const lineStart = text.lastIndexOf('\n', offset - 1) + 1
  const line = /.*/.exec(text.slice(lineStart, offset + 500))?.[0] ?? ''
  if (reason.includes('maxDepth')) return tooDeep(offset, LIMITS.nesting)
  if (/merge/i.test(reason) && /exceed|abnormal/.test(reason)) return tooManyAliases(offset)
  if (reason.startsWith('duplicated')) {
    return duplicateKey(offset, /^["']?([^"':]+)/.exec(line.slice(offset - lineStart))?.[1])
  }
  refuseNoBreakSpace(text, /^[ -]*[\w$-]*:?\u00a0/m)
  // The parser often trips only on the line after the tab.
  const previous = lineStart < 2 ? 0 : text.lastIndexOf('\n', lineStart - 2) + 1
  const tab = /^ *\t/m.exec(text.slice(previous, lineStart + line.length))
  if (tab) {
    const message = 'This line is indented with a tab, which YAML does not allow. Use spaces.'
    return new SyntaxFault('invalid-syntax', previous + tab.index + tab[0].length - 1, message)
  }
  return invalid('YAML', text, offset, reason)
}

function refuseNoBreakSpace(text: string, ending: RegExp): void {
  const found = ending.exec(text)
  if (!found) return
  const message = 'This is a no-break space, as text copied from a web page has. YAML needs an ordinary space here.'
  throw new SyntaxFault('invalid-syntax', found.index + found[0].length - 1, message)
}

/** Measures the document as if every alias were written out, in time that follows its written size. */
function limitAliases(root: unknown, offsetOf: OffsetOf): void {
  const measured = new Map<object, { size: number; height: number } | undefined>()
  const path: string[] = []
  const here = (): number => offsetOf(path)
  let aliased = 0
  const measure = (value: object): { size: number; height: number } => {
    const known = measured.get(value)
    if (known) {
      aliased += known.size
      if (aliased > LIMITS.aliasedValues) throw tooManyAliases(here())
      if (path.length + known.height > LIMITS.nesting) throw tooDeep(here(), LIMITS.nesting)
      return known
    }
    if (measured.has(value)) {
      throw new SyntaxFault('invalid-syntax', here(), 'This alias is inside its own anchor. Use $ref for recursion.')
    }
    measured.set(value, undefined)
    const total = { size: 1, height: 1 }
    for (const [key, child] of Object.entries(value)) {
      path.push(key)
      const { size, height } = isCollection(child) ? measure(child) : { size: 1, height: 0 }
      path.pop()
      total.size += size
      total.height = Math.max(total.height, height + 1)
    }
    measured.set(value, total)
    return total
  }
  if (isCollection(root)) measure(root)
}

function tooManyAliases(offset: number): SyntaxFault {
  const limit = LIMITS.aliasedValues.toLocaleString('en')
  return new SyntaxFault('limit-exceeded', offset, `The aliases expand past the limit of ${limit} values. Use $ref.`)
}
