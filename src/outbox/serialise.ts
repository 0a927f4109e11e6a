import type { Violation } from '../contract/errors.js'
import { joinPointer } from '../contract/json.js'

const MAX_DEPTH = 200

/** Finds a value that `JSON.stringify` would refuse, or would quietly turn into something else. */
export function findLossy(value: unknown, depth = 0): Violation | undefined {
  const lossy = (problem: string): Violation => ({ pointer: '', problem })
  switch (typeof value) {
    case 'string':
    case 'boolean':
      return undefined
    case 'number':
      return Number.isFinite(value) ? undefined : lossy('is not a finite number, which JSON cannot carry')
    case 'object':
      break
    default:
      return lossy(value === undefined ? 'is undefined' : `is a ${typeof value}, which JSON cannot carry`)
  }
  if (value === null) return undefined
  if (depth > MAX_DEPTH) return lossy(`is nested more than ${MAX_DEPTH} deep, or contains itself`)
  if (value instanceof Date && Number.isNaN(value.getTime())) return lossy('is an invalid Date')
  if (typeof (value as { toJSON?: unknown }).toJSON === 'function') return undefined

  const isArray = Array.isArray(value)
  if (!isArray && Symbol.toStringTag in value) {
    return lossy(`is a ${value[Symbol.toStringTag]}, which JSON cannot carry. Use a plain object or array`)
  }
  for (const name of isArray ? value.keys() : Object.keys(value)) {
    const member = (value as Record<string | number, unknown>)[name]
    // An undefined field is an absent one; in an array it would become null.
    const found = member === undefined && !isArray ? undefined : findLossy(member, depth + 1)
    if (found) return { ...found, pointer: depth < 20 ? joinPointer([name]) + found.pointer : '' }
  }
  return undefined
}
