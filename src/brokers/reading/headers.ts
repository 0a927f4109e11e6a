export type Headers = Record<string, string | string[]>

/** Adds a header that any producer may have written: a name can repeat, or be `__proto__`. */
export function addHeader(headers: Headers, name: string, text: string): void {
  if (headers[name] === undefined) {
    headers[name] = text
    return
  }
  const earlier = Object.hasOwn(headers, name) ? headers[name] : undefined
  if (Array.isArray(earlier)) earlier.push(text)
  else {
    const value = earlier === undefined ? text : [earlier, text]
    Object.defineProperty(headers, name, { value, enumerable: true, writable: true, configurable: true })
  }
}
