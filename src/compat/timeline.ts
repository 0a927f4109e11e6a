import { closest } from '../contract/closest.js'
import { EventsealError } from '../contract/errors.js'
import { describeVersions, liveVersions, retirementOf } from './history.js'
import { type Ruling, rulingsOf } from './judge.js'
import { type Ancestor, traceLineage } from './lineage.js'
import type { Scope } from './scope.js'
import type { LoadedEvent, NamedEvent } from './snapshot.js'

/** One event's life, oldest first. */
export interface Timeline {
  readonly event: string
  readonly file: string
  readonly entries: readonly TimelineEntry[]
}

export interface TimelineEntry {
  /** "versions 2-4", "not published" or "removed". */
  readonly versions: string
  /** Since the entry before. */
  readonly changes: readonly string[]
  /** Retirements and accepted breaks, with their reasons. */
  readonly notes: readonly string[]
}

/** For each event that the contract has, in its order, and then each that it once had. */
export async function timelines(scope: Scope, only?: string): Promise<Timeline[]> {
  const { ancestors, departed } = traceLineage(scope, scope.published)
  const rulings = rulingsOf(scope.published)
  const lives = [
    ...scope.documents.flatMap(({ path, events }) =>
      events.map((now) => ({ event: now.name, file: path, past: ancestors.get(now) ?? [], now })),
    ),
    ...departed.map((past) => {
      const { revision, history } = past[0] as Ancestor
      return { event: revision.name, file: history.document, past, now: undefined }
    }),
  ]
  const result: Timeline[] = []
  for (const { event, file, past, now } of lives.filter(({ event }) => (only ?? event) === event)) {
    // Another document may describe the same event. Where this one has a past of its own, that is the story.
    const own = past.filter(({ history }) => history.document === file)
    result.push({ event, file, entries: await entriesOf(own.length > 0 ? own : past, now, rulings.get(event) ?? []) })
  }
  return result
}

async function entriesOf(
  past: readonly Ancestor[],
  now: LoadedEvent | undefined,
  rulings: readonly Ruling[],
): Promise<TimelineEntry[]> {
  const entries: TimelineEntry[] = []
  let previous: NamedEvent | undefined
  const add = async (versions: string, event: NamedEvent, retirements: string[]): Promise<void> => {
    const from = previous?.snapshot.fingerprint ?? ''
    const changes = previous ? await changesBetween(previous, event) : ['Added.']
    const accepted = rulings.flatMap((ruling) =>
      ruling.kind === 'accepted-break' && ruling.fingerprints.includes(from) && changes.includes(ruling.change)
        ? `Accepted as a break of ${ruling.pointer || ruling.rule}: ${ruling.reason}`
        : [],
    )
    entries.push({ versions, changes, notes: [...accepted, ...retirements] })
    previous = event
  }
  for (const { history, revision } of past) {
    const live = new Set(liveVersions(history, revision))
    const retired = revision.versions.filter((version) => !live.has(version))
    const reasons = new Set(retired.map((version) => retirementOf(history, version, revision.name)?.reason))
    const notes = retired.length > 0 ? [`Retired, in ${describeVersions(retired)}: ${[...reasons].join(' ')}`] : []
    await add(describeVersions(revision.versions), revision, notes)
  }
  if (now && now.snapshot.fingerprint !== previous?.snapshot.fingerprint) await add('not published', now, [])
  const notes = rulings.flatMap((ruling) => (ruling.kind === 'retired-event' ? `Retired: ${ruling.reason}` : []))
  if (!now || notes.length > 0) entries.push({ versions: now ? 'to be removed' : 'removed', changes: [], notes })
  return entries
}

async function changesBetween(old: NamedEvent, now: NamedEvent): Promise<string[]> {
  const { compareEvents } = await import('./changes/compare-events.js')
  const changes = compareEvents(old, now).map(({ what }) => what)
  if (old.snapshot.mode !== now.snapshot.mode) changes.push(`the mode became ${now.snapshot.mode}.`)
  return changes.length > 0 ? changes : ['Its schema changed, compatibly.']
}

export function noSuchEvent(name: string, { published }: Scope): EventsealError {
  const meant = closest(name, new Set(published.flatMap(({ revisions }) => revisions.map((one) => one.name))))
  return new EventsealError(
    'NO_SUCH_EVENT',
    `No event called ${name} is published.${meant ? ` Did you mean ${meant}?` : ''}`,
  )
}
