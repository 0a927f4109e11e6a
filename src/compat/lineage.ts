import { addTo } from '../contract/groups.js'
import { diskFiles } from '../schema/files.js'
import type { History, Revision } from './history.js'
import { isWithin, type Scope } from './scope.js'
import type { Document, LoadedEvent, NamedEvent } from './snapshot.js'

/** A revision from the past, and where it is kept. */
export interface Ancestor {
  readonly history: History
  readonly revision: Revision
}

/** Which of today's documents and events continue which of the past's. Files get renamed, and events move. */
export interface Lineage {
  /** The histories that the scope answers for, each with the document that continues it, if one does. */
  readonly owners: ReadonlyMap<History, Document | undefined>
  readonly histories: ReadonlyMap<Document, History>
  readonly ancestors: ReadonlyMap<LoadedEvent, readonly Ancestor[]>
  /** The revisions of each event that none of today's continues. */
  readonly departed: readonly (readonly Ancestor[])[]
}

export function traceLineage(scope: Scope, past: readonly History[]): Lineage {
  const owners = findOwners(scope, past)
  const histories = new Map(
    [...owners].flatMap(([history, document]) => (document ? [[document, history] as const] : [])),
  )
  const all = scope.documents.flatMap(({ events }) => events)
  const everywhere = new Index(all)
  // An event that its own document has always had is no other document's event of the same name.
  const newcomers = new Index(
    scope.documents.flatMap((document) => {
      const known = new Set(histories.get(document)?.revisions.map(({ name }) => name))
      return document.events.filter(({ name }) => !known.has(name))
    }),
  )
  const neighbours = past.filter((history) => !owners.has(history) && exists(history))
  const elsewhere = new Index(neighbours.flatMap(latestEvents))

  const ancestors = new Map<LoadedEvent, Ancestor[]>()
  const departed = new Map<string, Ancestor[]>()
  for (const history of past) {
    const own = new Index(owners.get(history)?.events ?? [])
    const stayed = new Index(owners.has(history) || !exists(history) ? [] : latestEvents(history))
    for (const revision of history.revisions) {
      if (stayed.named(revision) ?? stayed.onWire(revision)) continue
      const heir =
        own.named(revision) ??
        own.onWire(revision) ??
        everywhere.onWire(revision) ??
        (owners.has(history) ? newcomers.named(revision) : undefined)
      if (heir) addTo(ancestors, heir, { history, revision })
      else if (owners.has(history) && !elsewhere.onWire(revision)) {
        addTo(departed, `${history.document} ${revision.name}`, { history, revision })
      }
    }
  }
  return { owners, histories, ancestors, departed: [...departed.values()] }
}

function exists(history: History): boolean {
  return diskFiles.kind(history.document) === 'file'
}

function latestEvents({ latest }: History): Revision[] {
  return latest.flatMap(({ events }) => [...events.values()])
}

function findOwners(scope: Scope, past: readonly History[]): Map<History, Document | undefined> {
  const unclaimed = new Map(scope.documents.map((document) => [document.path, document]))
  const owners = new Map<History, Document | undefined>()
  for (const history of past.filter(({ document }) => isWithin(scope.path, document))) {
    owners.set(history, unclaimed.get(history.document))
    unclaimed.delete(history.document)
  }
  // A history whose file is gone goes to the document without one that has the most of its events, or its title.
  const holders = new Map<string, Document[]>()
  for (const document of unclaimed.values()) {
    for (const clue of [` ${document.title}`, ...document.events.map(({ name }) => name)])
      addTo(holders, clue, document)
  }
  for (const history of past.filter((history) => !owners.get(history) && !exists(history))) {
    const clues = [` ${history.latest[0]?.file.title}`, ...latestEvents(history).map(({ name }) => name)]
    const votes = new Map<Document, number>()
    for (const document of clues.flatMap((clue) => holders.get(clue) ?? [])) {
      if (unclaimed.has(document.path)) votes.set(document, (votes.get(document) ?? 0) + 1)
    }
    const [renamed] = [...votes].sort(([, a], [, b]) => b - a)[0] ?? []
    if (!renamed) continue
    owners.set(history, renamed)
    unclaimed.delete(renamed.path)
  }
  return owners
}

class Index<Event extends NamedEvent> {
  readonly #byName = new Map<string, Event>()
  readonly #byType = new Map<string, Event[]>()

  constructor(events: readonly Event[]) {
    for (const event of events) {
      this.#byName.set(event.name, event)
      addTo(this.#byType, event.snapshot.type, event)
    }
  }

  named({ name }: NamedEvent): Event | undefined {
    return this.#byName.get(name)
  }

  /** The event that a consumer would take this one for: the same type, on a topic that they share. */
  onWire({ snapshot }: NamedEvent): Event | undefined {
    const matches = this.#byType
      .get(snapshot.type)
      ?.filter((event) => event.snapshot.topics.some((topic) => snapshot.topics.includes(topic)))
    return matches?.find((event) => event.snapshot.fingerprint === snapshot.fingerprint) ?? matches?.[0]
  }
}
