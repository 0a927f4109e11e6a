/**
 * Compiles a schema's pattern with the `u` flag, or without it when it is only valid that way, as `\_` is.
 *
 * @throws {SyntaxError} if it is valid neither way.
 */
export function compilePattern(source: string): RegExp {
  try {
    return new RegExp(source, 'u')
  } catch {
    return new RegExp(source)
  }
}

/** Divides the numbers as they are written in JSON, so 19.99 is a multiple of 0.01. */
export function isMultipleOf(value: number, step: number): boolean {
  if (Number.isSafeInteger(value) && Number.isSafeInteger(step)) return value % step === 0
  const [a, b] = [decimal(value), decimal(step)]
  const shift = 10n ** BigInt(Math.abs(a.exponent - b.exponent))
  return (a.exponent >= b.exponent ? (a.digits * shift) % b.digits : a.digits % (b.digits * shift)) === 0n
}

function decimal(value: number): { digits: bigint; exponent: number } {
  const [mantissa = '', exponent] = value.toExponential().split('e')
  const [whole, fraction = ''] = mantissa.split('.')
  return { digits: BigInt(whole + fraction), exponent: Number(exponent) - fraction.length }
}

/** A text that two JSON values share exactly when they are equal, whatever the order of their fields. */
export function valueKey(value: unknown): string {
  if (typeof value !== 'object' || value === null)
    return typeof value === 'string' ? JSON.stringify(value) : String(value)
  if (Array.isArray(value)) return `[${value.map(valueKey).join()}]`
  let fields = ''
  for (const name of Object.keys(value).sort()) {
    fields += `${fields && ','}${JSON.stringify(name)}:${valueKey((value as Record<string, unknown>)[name])}`
  }
  return `{${fields}}`
}

/** Sets a field whose name is someone else's text. Plain assignment to `__proto__` would change the prototype. */
export function setField(object: Record<string, unknown>, name: string, value: unknown): void {
  if (name !== '__proto__') object[name] = value
  else Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true })
}
