import { EventsealError } from '../contract/errors.js'

/** Refuses an option that is set to anything but a whole number of at least 1, such as text from the environment. */
export function checkCounts(broker: string, options: Readonly<Record<string, number>>): void {
  for (const [name, value] of Object.entries(options)) {
    if (!Number.isSafeInteger(value) || value < 1) {
      throw new EventsealError('OPTION_INVALID', `${broker}: ${name} must be a whole number of at least 1.`)
    }
  }
}
