import type { AnyHost } from '../host.js'
import { heldLocks, parkedIn, unfinishedSagas } from '../leftovers.js'
import { bulleted } from '../wording.js'
import { describeEvent } from '../world/journal.js'
import type { Invariant } from '../world/world.js'

/** Holds if `find` gives no finding. */
function noneOf(name: string, find: () => Promise<string[]>): Invariant {
  return {
    name,
    async check() {
      const findings = await find()
      if (findings.length > 0) throw new Error(bulleted(findings))
    },
  }
}

/** What must be true of any services once they have settled. */
export function builtInInvariants(hosts: readonly AnyHost[], allowParked: boolean): Invariant[] {
  const parked = noneOf('no event is parked', async () =>
    (await parkedIn(hosts)).map(
      ({ owner, type, key, error }) =>
        `${owner} parked ${describeEvent(type, key)}, which only allowParked permits: ${error.split('\n')[0]}`,
    ),
  )
  return [
    ...(allowParked ? [] : [parked]),
    noneOf('every saga ends', () => unfinishedSagas(hosts)),
    noneOf('no lock stays held', () => heldLocks(hosts)),
  ]
}
