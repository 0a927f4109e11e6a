import { findNodeAtLocation, parseTree, printParseErrorCode, visit } from 'jsonc-parser'
import { setField } from '../../contract/values.js'
import { LIMITS } from '../limits.js'
import { duplicateKey, invalid, type OffsetOf, type Syntax, tooDeep, whenAsked } from './syntax.js'

const OPTIONS = { allowTrailingComma: true, allowEmptyContent: true }

/** JSON as editors let people save it, with comments and trailing commas. Unlike JSON.parse, it refuses a duplicate key. */
export const json: Syntax = (text) => ({ value: parse(text), offsetOf: whenAsked(() => locate(text)) })

function parse(text: string): unknown {
  const top: unknown[] = []
  const open: (unknown[] | Record<string, unknown>)[] = [top]
  let key = ''
  const add = (value: unknown): void => {
    const parent = open[open.length - 1] ?? top
    if (Array.isArray(parent)) parent.push(value)
    else setField(parent, key, value)
  }
  const begin = (container: unknown[] | Record<string, unknown>, offset: number): void => {
    if (open.length > LIMITS.nesting) throw tooDeep(offset, LIMITS.nesting)
    add(container)
    open.push(container)
  }
  visit(
    text,
    {
      onObjectBegin: (offset) => begin({}, offset),
      onArrayBegin: (offset) => begin([], offset),
      onObjectEnd: () => open.pop(),
      onArrayEnd: () => open.pop(),
      onLiteralValue: add,
      onObjectProperty(name, offset) {
        if (Object.hasOwn(open[open.length - 1] ?? top, name)) throw duplicateKey(offset, name)
        key = name
      },
      onError(code, offset) {
        const cause = printParseErrorCode(code)
          .replace(/\B[A-Z]/g, ' $&')
          .toLowerCase()
        throw invalid('JSON', text, offset, cause)
      },
    },
    OPTIONS,
  )
  return top[0]
}

function locate(text: string): OffsetOf {
  const root = parseTree(text, [], OPTIONS)
  return (path) => {
    let node = root
    for (const key of path) {
      const child = node && findNodeAtLocation(node, [node.type === 'array' ? Number(key) : key])
      if (!child) break
      node = child
    }
    return (node?.parent?.type === 'property' ? node.parent : node)?.offset ?? 0
  }
}
