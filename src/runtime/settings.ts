import { EventsealError } from '../contract/errors.js'

export function invalidOption(message: string): EventsealError {
  return new EventsealError('OPTION_INVALID', message)
}

export function checkName(kind: string, name: unknown): void {
  if (typeof name === 'string' && /^[\w.:@-]{1,100}$/.test(name)) return
  throw invalidOption(
    `A ${kind}'s name takes 1 to 100 letters, digits and _ . : @ -, so ${JSON.stringify(name)} will not do`,
  )
}

/** Refuses a setting that is unknown, or is not a number from its least value up. Switches have no least value. */
export function checkSettings(of: string, settings: object, least: Record<string, number | undefined>): void {
  for (const [name, value] of Object.entries(settings)) {
    if (!(name in least))
      throw invalidOption(`${of} has no option "${name}". It takes: ${Object.keys(least).join(', ')}`)
    const minimum = least[name]
    if (minimum === undefined || value === undefined) continue
    const isWhole = Number.isSafeInteger(value) || (name === 'maxAttempts' && value === Number.POSITIVE_INFINITY)
    if (!isWhole || value < minimum) throw invalidOption(`${of}: ${name} must be a whole number, ${minimum} or more`)
  }
}
