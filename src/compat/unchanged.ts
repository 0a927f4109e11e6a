import { type Definitions, referencedNames } from '../contract/definitions.js'
import { addTo } from '../contract/groups.js'
import type { Ancestor } from './lineage.js'
import { type NamedEvent, PARTS, type Snapshot } from './snapshot.js'

/** Whether an event promises just what its ancestor did. */
export function isUnchanged({ history, revision }: Ancestor, event: NamedEvent): boolean {
  // A published fingerprint is there to be read. A baseline's must be worked out, which costs more than a comparison.
  if (history.folder === undefined && isCopy(revision, event)) return true
  return revision.snapshot.fingerprint === event.snapshot.fingerprint
}

function isCopy(old: NamedEvent, now: NamedEvent): boolean {
  const changed = changedDefinitions(old.definitions, now.definitions)
  const facets = Object.keys(now.snapshot) as (keyof Snapshot)[]
  return (
    facets.length === Object.keys(old.snapshot).length &&
    facets.every((facet) => facet === 'fingerprint' || isAlike(old.snapshot[facet], now.snapshot[facet])) &&
    PARTS.every((part) => !referencedNames(now.snapshot[part] ?? true).some((name) => changed.has(name)))
  )
}

function isAlike(a: unknown, b: unknown): boolean {
  return a === b || JSON.stringify(a) === JSON.stringify(b)
}

const compared = new WeakMap<Definitions, Map<Definitions, ReadonlySet<string>>>()

/** The definitions that are written otherwise than before, and all that lead to one of those. */
function changedDefinitions(old: Definitions, now: Definitions): ReadonlySet<string> {
  const known = compared.get(old) ?? new Map<Definitions, ReadonlySet<string>>()
  compared.set(old, known)
  if (known.has(now)) return known.get(now) as ReadonlySet<string>
  const changed = new Set<string>()
  const users = new Map<string, string[]>()
  for (const [name, body] of Object.entries(now)) {
    if (!isAlike(old[name], body)) changed.add(name)
    else for (const used of referencedNames(body)) addTo(users, used, name)
  }
  for (const name of changed) for (const user of users.get(name) ?? []) changed.add(user)
  known.set(now, changed)
  return changed
}
