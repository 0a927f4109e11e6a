import { relative } from 'node:path'
import { addTo } from '../schema/groups.js'
import type { Finding, Loaded, LoadOptions, Mode } from '../schema/model.js'
import type { Against } from './baseline/against.js'
import { counted, findingAt, listed } from './findings.js'
import { describeVersions, type History, isLatest, liveVersions } from './history.js'
import { judgeEvent, type Refusal, type Ruling, rulingsOf } from './judge.js'
import { type Ancestor, type Lineage, traceLineage } from './lineage.js'
import { openScope, type Scope } from './scope.js'
import type { Document, LoadedEvent } from './snapshot.js'
import { unpublishedChanges } from './unpublished.js'
import { unwritableEvents } from './writable.js'

export interface GateOptions {
  /** Compares with this baseline, not with the published versions. */
  readonly against?: Against | undefined
  /** Stands in for each event's own mode. */
  readonly mode?: Mode | undefined
  readonly requirePublished?: boolean | undefined
}

export interface Verdict {
  readonly findings: readonly Finding[]
  readonly refusals: readonly (Refusal & { readonly document: Document })[]
  /** Which documents continue which published histories. */
  readonly published: Lineage
  /** What was compared with what, as a phrase. */
  readonly subject: string
}

/** The errors that keep code from being generated. A contract with no registry, such as another team's, has none. */
export async function gate(contract: {
  path: string
  options: LoadOptions
  loaded: Loaded
}): Promise<Pick<Verdict, 'findings'>> {
  const scope = openScope(contract.path, contract.options, contract.loaded)
  return scope.published.length === 0 ? { findings: [] } : runGate(scope)
}

/**
 * Sets a contract against every live published version, or against a baseline.
 *
 * @throws {EventsealError} if there is neither a contract nor a past, or the baseline cannot be read.
 */
export async function runGate(scope: Scope, options: GateOptions = {}): Promise<Verdict> {
  const published = traceLineage(scope, scope.published)
  const baseline = options.against && (await import('./baseline/against.js')).readBaseline(scope, options.against)
  const lineage = baseline ? traceLineage(scope, baseline.histories) : published
  if (scope.absence && lineage.owners.size === 0) throw scope.absence

  const rulings = rulingsOf(scope.published)
  const findings = [...(baseline?.findings ?? []), ...removedEvents(lineage, rulings, options.mode)]
  const refusals: Verdict['refusals'][number][] = []
  const unproved: LoadedEvent[] = []
  for (const document of scope.documents) {
    findings.push(...arrivals(scope, document, lineage))
    const history = lineage.histories.get(document)
    for (const event of document.events) {
      const mode = options.mode ?? event.snapshot.mode
      const isProved = history !== undefined && wasProved(history, event, mode)
      if (!isProved) unproved.push(event)
      const ancestors = (lineage.ancestors.get(event) ?? []).filter(
        (ancestor) =>
          ancestor.revision.snapshot.fingerprint !== event.snapshot.fingerprint &&
          !(isProved && ancestor.history === history) &&
          isLive(ancestor, rulings, event),
      )
      if (ancestors.length === 0) continue
      const { compareEvents } = await import('./changes/compare-events.js')
      const judged = judgeEvent(event, ancestors, { mode, rulings, compare: compareEvents })
      refusals.push(...judged.refusals.map((refusal) => ({ ...refusal, document })))
      findings.push(...judged.refusals.map(({ finding }) => finding), ...judged.notes)
    }
  }
  findings.push(...(await unwritableEvents(unproved)))
  if (!baseline || options.requirePublished)
    findings.push(...unpublishedChanges(scope, published, options.requirePublished ?? false))

  const events = counted(
    scope.documents.reduce((sum, { events }) => sum + events.length, 0),
    'event',
  )
  const versions = [...lineage.owners.keys()].reduce((sum, history) => sum + history.versions.length, 0)
  const subject = `${events} against ${options.against?.baseline ?? counted(versions, 'published version')}`
  return { findings: findings.sort(errorsLast), refusals, published, subject }
}

/** What matters most ends up next to the prompt. */
function errorsLast(a: Finding, b: Finding): number {
  const rank = ({ severity }: Finding): number => ['info', 'warning', 'error'].indexOf(severity)
  return rank(a) - rank(b)
}

/** `publish` set this very event against all earlier versions, in this mode, with records that all still stand. */
function wasProved({ folder, latest, records }: History, event: LoadedEvent, mode: Mode): boolean {
  const [version] = latest
  const snapshot = version?.events.get(event.name)?.snapshot
  if (folder === undefined || latest.length !== 1 || snapshot?.fingerprint !== event.snapshot.fingerprint) return false
  return snapshot.mode === mode && version?.file.records.every((id) => records.has(id)) === true
}

type Rulings = ReadonlyMap<string, readonly Ruling[]>

/** Retiring an event lets it go. Until it has gone from a published version, it is guarded like any other. */
function isLive({ history, revision }: Ancestor, rulings: Rulings, heir?: LoadedEvent): boolean {
  if (liveVersions(history, revision).length === 0) return false
  const isRetired = rulings
    .get(revision.name)
    ?.some((ruling) => ruling.kind === 'retired-event' && ruling.fingerprints.includes(revision.snapshot.fingerprint))
  if (!isRetired) return true
  const since = revision.versions[0]?.file.version ?? 0
  return (
    heir !== undefined &&
    !history.versions.some(({ file }) => file.version > since && file.removed.includes(revision.name))
  )
}

function removedEvents({ orphans, owners }: Lineage, rulings: Rulings, override: Mode | undefined): Finding[] {
  const groups = new Map<string, Ancestor[]>()
  for (const orphan of orphans) addTo(groups, `${orphan.history.document} ${orphan.revision.name}`, orphan)
  return [...groups.values()].flatMap((group) => {
    const { history, revision } = group.at(-1) as Ancestor
    const { name } = revision
    const document = owners.get(history)
    const live = group.filter((orphan) => isLive(orphan, rulings))
    // A document that has since chosen a looser mode speaks for the events that it had.
    const mode = override ?? (document && document.mode !== 'additive' ? document.mode : revision.snapshot.mode)
    const finding = (severity: Finding['severity'], rest: string): Finding =>
      findingAt(document?.path ?? history.document, severity, 'event-removed', `${name} was removed${rest}`, name)
    if (live.length === 0 || mode !== 'additive') {
      const why = live.length === 0 ? 'It is retired.' : `The mode ${mode} allows that.`
      return document && isLatest(history, revision) ? finding('info', `. ${why}`) : []
    }
    const versions = describeVersions(live.flatMap((orphan) => liveVersions(history, orphan.revision)))
    return finding(
      'error',
      `${document ? '' : ', with its file'}.\n` +
        `Breaks old consumers that wait for it, and new consumers, which could not replay it (against ${versions}).\n` +
        'Fix: Restore it, and mark it `deprecated: true`. If it was renamed, keep the old event beside the new. If it moved to another document, check their whole folder.\n' +
        `If nothing produces or replays it any more: \`eventseal retire --event ${name} --reason <why>\``,
    )
  })
}

/** Notes on what is new in a document, or has come from another. */
function arrivals(scope: Scope, document: Document, { histories, ancestors }: Lineage): Finding[] {
  const history = histories.get(document)
  const names = document.events.map(({ name }) => name)
  if (!history?.versions.length && document.events.every((event) => !ancestors.has(event))) {
    const message = `${document.title} is a new contract, with nothing to compare it with. It has ${listed(names) || 'no events'}.`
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
