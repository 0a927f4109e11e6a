import { openEnvelope } from '../contract/envelope.js'
import { EventsealError, hasCode } from '../contract/errors.js'
import { locks, sagas } from '../stores/saga-tables.js'
import type { AnyHost } from './host.js'
import type { ParkedPayload } from './kit.js'
import { bulleted } from './wording.js'

async function inEach<Item>(hosts: Iterable<AnyHost>, find: (host: AnyHost) => Promise<Item[]>): Promise<Item[]> {
  return (await Promise.all([...hosts].map(find))).flat()
}

export function parkedIn(hosts: Iterable<AnyHost>): Promise<ParkedPayload[]> {
  return inEach(hosts, async ({ service: { parked } }) =>
    Promise.all(
      (await parked.list({ limit: Number.MAX_SAFE_INTEGER })).map(async (event) => {
        const [message] = await parked.show(event.id)
        return { ...event, data: message && openEnvelope(message.value, message.headers).data }
      }),
    ),
  )
}

export function unfinishedSagas(hosts: Iterable<AnyHost>): Promise<string[]> {
  return inEach(hosts, async ({ name, store }) =>
    (await store.rows().find(sagas, { where: { service: name, definition: { not: null } } })).map(
      ({ saga, key, state, step }) => `the saga ${saga} ${key} is still ${state}${step ? ` at ${step}` : ''}`,
    ),
  )
}

export function heldLocks(hosts: Iterable<AnyHost>): Promise<string[]> {
  return inEach(hosts, async ({ name, store }) =>
    (await store.rows().find(locks, { where: { service: name } })).map(({ entity }) => `${name} has ${entity} locked`),
  )
}

/** Adds the sagas to the list of what was still running. */
export async function withSagas(error: Error, hosts: Iterable<AnyHost>): Promise<Error> {
  if (!hasCode(error, 'NEVER_SETTLED')) return error
  return new EventsealError(error.code, error.message + bulleted(await unfinishedSagas(hosts)))
}
