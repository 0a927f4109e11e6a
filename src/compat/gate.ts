import { counted } from '../contract/counted.js'
import type { Finding, Loaded, LoadOptions, Mode } from '../schema/model.js'
import { type Against, readBaseline } from './baseline/against.js'
import type { History } from './history.js'
import { isLive, judgeEvent, type Refusal, rulingsOf } from './judge.js'
import { type Lineage, traceLineage } from './lineage.js'
import { arrivals, removals } from './roster.js'
import { openScope, type Scope } from './scope.js'
import type { Document, LoadedEvent } from './snapshot.js'
import { isUnchanged } from './unchanged.js'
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
  const baseline = options.against && (await readBaseline(scope, options.against))
  const lineage = baseline ? traceLineage(scope, baseline.histories) : published
  if (scope.absence && lineage.owners.size === 0) throw scope.absence

  const rulings = rulingsOf(scope.published)
  const findings = [...(baseline?.findings ?? []), ...removals(lineage, rulings, options.mode)]
  const refusals: Verdict['refusals'][number][] = []
  const unproved: LoadedEvent[] = []
  const unchanged = new Set<LoadedEvent>()
  for (const document of scope.documents) {
    findings.push(...arrivals(scope, document, lineage))
    const history = lineage.histories.get(document)
    for (const event of document.events) {
      const mode = options.mode ?? event.snapshot.mode
      const isProved = history !== undefined && wasProved(history, event, mode)
      if (!isProved) unproved.push(event)
      const past = lineage.ancestors.get(event) ?? []
      const others = past.filter((ancestor) => !isUnchanged(ancestor, event))
      if (past.length > 0 && others.length === 0) unchanged.add(event)
      const ancestors = others.filter(
        (ancestor) => !(isProved && ancestor.history === history) && isLive(ancestor, rulings, event),
      )
      if (ancestors.length === 0) continue
      const { compareEvents } = await import('./changes/compare-events.js')
      const judged = judgeEvent(event, ancestors, { mode, rulings, compare: compareEvents })
      refusals.push(...judged.refusals.map((refusal) => ({ ...refusal, document })))
      findings.push(...judged.refusals.map(({ finding }) => finding), ...judged.notes)
    }
  }
  findings.push(...(await unwritableEvents(unproved, unchanged)))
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
