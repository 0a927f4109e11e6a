import type { Finding } from '../schema/model.js'
import { findingAt, listed, oneLine } from './findings.js'
import type { History } from './history.js'
import type { Lineage } from './lineage.js'
import type { Scope } from './scope.js'
import type { Document, LoadedEvent } from './snapshot.js'

/** How a document differs from its latest version, or from the first of several. */
export interface Pending {
  readonly changed: readonly LoadedEvent[]
  readonly removed: readonly string[]
}

/** Undefined if there is nothing to publish. Descriptions, examples and layout are no part of a version. */
export function pendingIn(document: Document, history: History | undefined): Pending | undefined {
  const published = history?.latest[0]?.events
  const changed = document.events.filter(({ name, snapshot }) => {
    const last = published?.get(name)?.snapshot
    return last?.fingerprint !== snapshot.fingerprint || last.mode !== snapshot.mode
  })
  const names = new Set(document.events.map(({ name }) => name))
  const removed = [...(published?.keys() ?? [])].filter((name) => !names.has(name))
  const isMerge = (history?.latest.length ?? 0) > 1
  return changed.length + removed.length > 0 || isMerge ? { changed, removed } : undefined
}

export function unpublishedChanges({ documents }: Scope, { histories }: Lineage, isRequired: boolean): Finding[] {
  return documents.flatMap((document) => {
    const history = histories.get(document)
    const pending = pendingIn(document, history)
    if (!pending || !(isRequired || history?.versions.length)) return []
    const names = listed([...pending.changed.map(({ name }) => name), ...pending.removed])
    const what =
      history && history.latest.length > 1
        ? `${oneLine(document.title)} was published on separate branches, as ${listed(history.latest.map(({ label }) => label))}, and no version joins them.`
        : `${oneLine(document.title)} has changes that are not published: ${names}.`
    const fix = isRequired
      ? '\nFix: Run `eventseal publish` and commit .eventseal/, or later changes will not be checked against these.'
      : ' Run `eventseal publish` before they ship.'
    return findingAt(document.path, isRequired ? 'error' : 'info', 'unpublished', what + fix)
  })
}
