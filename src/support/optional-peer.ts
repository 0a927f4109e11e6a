import { createRequire } from 'node:module'
import { EventsealError } from '../contract/errors.js'

/** Loads a driver that users install themselves, or says what to install. */
export function optionalPeer<Module>(name: string, neededBy: string): Module {
  const require = createRequire(import.meta.url)
  try {
    require.resolve(name)
  } catch (cause) {
    throw new EventsealError('DRIVER_MISSING', `${neededBy} needs the package "${name}". Run: npm install ${name}`, {
      cause,
    })
  }
  return require(name) as Module
}
