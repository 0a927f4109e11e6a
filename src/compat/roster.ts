import { relative } from 'node:path'
import type { Finding, Mode } from '../schema/model.js'
import { findingAt, listed, oneLine } from './findings.js'
import { fingerprint } from './fingerprint.js'
import { describeVersions, isLatest, liveVersions } from './history.js'
import { isLive, type Rulings } from './judge.js'
import type { Ancestor, Lineage } from './lineage.js'
import type { Scope } from './scope.js'
import type { Document, NamedEvent } from './snapshot.js'

// Which events a contract has, as opposed to what each one says.

export function removals(
  { departed, owners, ancestors }: Lineage,
  rulings: Rulings,
  override: Mode | undefined,
): Finding[] {
  const likeness = ({ snapshot, definitions }: NamedEvent): string =>
    JSON.stringify([snapshot.topics, fingerprint(snapshot.payload ?? true, definitions)])
  const events = departed.length > 0 ? [...owners.values()].flatMap((document) => document?.events ?? []) : []
  const newcomers = new Map(events.filter((event) => !ancestors.has(event)).map((event) => [likeness(event), event]))

  return departed.flatMap((past) => {
    const { history, revision } = past.at(-1) as Ancestor
    const { name } = revision
    const document = owners.get(history)
    const place = document?.path ?? history.document
    const live = past.filter((ancestor) => isLive(ancestor, rulings))
    // A document that has since chosen a looser mode speaks for the events that it had.
    const mode = override ?? (document && document.mode !== 'additive' ? document.mode : revision.snapshot.mode)
    const retitled =
      document?.kind === 'json-schema' ? document.events.find((event) => !ancestors.has(event)) : undefined
    const twin = isLatest(history, revision) ? (retitled ?? newcomers.get(likeness(revision))) : undefined
    if (live.length === 0 || (mode !== 'additive' && !twin)) {
      const message = `${name} was removed. ${live.length === 0 ? 'It is retired.' : `The mode ${mode} allows that.`}`
      return document && isLatest(history, revision) ? findingAt(place, 'info', 'event-removed', message, name) : []
    }
    const versions = describeVersions(live.flatMap((ancestor) => liveVersions(history, ancestor.revision)))
    const message = [
      twin
        ? `${name} was renamed to ${twin.name}, which changes its event type.`
        : `${name} was removed${document ? '' : ', with its file'}.`,
      `Breaks old consumers that wait for it, and new consumers, which could not replay it (against ${versions}).`,
      `Fix: Restore it, and mark it \`deprecated: true\`. ${twin ? 'The new event can stand beside it.' : 'If it moved to another document, check their whole folder.'}`,
      `If nothing produces or replays it any more: \`eventseal retire --event ${name} --reason <why>\``,
    ].join('\n')
    return findingAt(
      twin?.model.placeOf('type') ?? place,
      'error',
      twin ? 'event-type-changed' : 'event-removed',
      message,
      name,
    )
  })
}

/** Notes on what is new in a document, or has come from another. */
export function arrivals(scope: Scope, document: Document, { histories, ancestors }: Lineage): Finding[] {
  const history = histories.get(document)
  const names = document.events.map(({ name }) => name)
  if (!history?.versions.length && document.events.every((event) => !ancestors.has(event))) {
    const message = `${oneLine(document.title)} is a new contract, with nothing to compare it with. It has ${listed(names) || 'no events'}.`
    return [findingAt(document.path, 'info', 'contract-new', message)]
  }
  return document.events.flatMap((event) => {
    const note = (severity: Finding['severity'], rule: string, message: string): Finding =>
      findingAt(event.model.placeOf(), severity, rule, message, event.name)
    const latest = history?.latest.flatMap(({ events }) => events.get(event.name) ?? [])[0]
    if (latest) {
      const [was, is] = [latest.snapshot.mode, event.snapshot.mode]
      return was === is ? [] : note('warning', 'mode-changed', `${event.name}: its mode changed from ${was} to ${is}.`)
    }
    const origin = ancestors.get(event)?.findLast((ancestor) => isLatest(ancestor.history, ancestor.revision))
    if (!origin) return note('info', 'event-added', `${event.name} was added.`)
    const from = `${origin.revision.name} in ${relative(scope.base, origin.history.document)}`
    return note('info', 'event-moved', `${event.name} continues ${from}, and is checked against its past.`)
  })
}
