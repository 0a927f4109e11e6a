/** A value that JSON can carry. */
export type Json = null | boolean | number | string | Json[] | { [name: string]: Json }

export type SchemaObject = { [keyword: string]: unknown }

export type JsonSchema = boolean | SchemaObject

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** The names along a JSON pointer: `/a/b~1c` gives `['a', 'b/c']`. */
export function splitPointer(pointer: string): string[] {
  const names = pointer.split('/').slice(1)
  return pointer.includes('~') ? names.map((name) => name.replaceAll('~1', '/').replaceAll('~0', '~')) : names
}

export function joinPointer(path: readonly (string | number)[]): string {
  return path.map((name) => pointerStep(String(name))).join('')
}

/** One step of a JSON pointer: `b/c` gives `/b~1c`. */
export function pointerStep(name: string): string {
  return `/${/[~/]/.test(name) ? name.replaceAll('~', '~0').replaceAll('/', '~1') : name}`
}

/** The value at `path`, through own properties only; undefined when there is none. */
export function valueAt(root: unknown, path: readonly string[]): unknown {
  let value = root
  for (const name of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, name)) return undefined
    value = (value as Record<string, unknown>)[name]
  }
  return value
}
