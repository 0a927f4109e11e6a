import { EventsealError } from '../contract/errors.js'

export function invalidOption(message: string): EventsealError {
  return new EventsealError('OPTION_INVALID', message)
}

export function unknownOption(of: string, name: string, known: readonly string[]): EventsealError {
  return invalidOption(`${of} has no option "${name}". It takes: ${known.join(', ')}`)
}

/** Refuses a misspelt option, which would otherwise leave its default in force unnoticed. */
export function checkKnown(of: string, options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name))
  if (unknown !== undefined) throw unknownOption(of, unknown, known)
}

export function checkName(kind: string, name: unknown): void {
  if (typeof name === 'string' && /^[\w.:@-]{1,100}$/.test(name)) return
  throw invalidOption(
    `A ${kind}'s name takes 1 to 100 letters, digits and _ . : @ -, so ${JSON.stringify(name)} will not do`,
  )
}

/** Refuses a setting that is unknown, or is not a number from its least value up. Switches have no least value. */
export function checkSettings(of: string, settings: object, least: Record<string, number | undefined>): void {
  checkKnown(of, settings, Object.keys(least))
  for (const [name, value] of Object.entries(settings)) {
    const minimum = least[name]
    if (minimum === undefined || value === undefined) continue
    const isWhole = Number.isSafeInteger(value) || (name === 'maxAttempts' && value === Number.POSITIVE_INFINITY)
    if (!isWhole || value < minimum) throw invalidOption(`${of}: ${name} must be a whole number, ${minimum} or more`)
  }
}
