import { addTo } from '../contract/groups.js'
import type { Finding, Mode } from '../schema/model.js'
import { brokenDirections, type Change, type Direction, failsIn } from './changes/change.js'
import { findingAt, oneLine, shellWord } from './findings.js'
import { digest } from './fingerprint.js'
import { describeVersions, type History, isLatest, liveVersions } from './history.js'
import type { Ancestor } from './lineage.js'
import type { AcceptedBreak, Decision } from './registry/format.js'
import type { LoadedEvent, NamedEvent } from './snapshot.js'

/** A record from the registry, and whether a version has been published on the strength of it. */
export type Ruling = Decision & { readonly isPublished: boolean }

/** The records of all the histories, by the event that they are about. Events move, and their records go with them. */
export function rulingsOf(histories: readonly History[]): Rulings {
  const rulings = new Map<string, Ruling[]>()
  for (const { records, latest } of histories) {
    for (const [id, record] of records) {
      const isPublished = latest.some(({ file }) => file.records.includes(id))
      if (record.event !== undefined) addTo(rulings, record.event, { ...record, isPublished })
    }
  }
  return rulings
}

export type Rulings = ReadonlyMap<string, readonly Ruling[]>

/** Retiring an event lets it go. Until it has gone from a published version, it is guarded like any other. */
export function isLive({ history, revision }: Ancestor, rulings: Rulings, heir?: LoadedEvent): boolean {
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

/** A finding of a break, and the record that would accept it. */
export interface Refusal {
  readonly finding: Finding
  readonly acceptance: AcceptedBreak
}

interface Sighting extends Ancestor {
  readonly change: Change
}

export type Compare = (old: NamedEvent, now: LoadedEvent) => Change[]

/** Sets one event against its ancestors. Each change is told once, with all the versions that it breaks. */
export function judgeEvent(
  event: LoadedEvent,
  ancestors: readonly Ancestor[],
  { mode, rulings, compare }: { mode: Mode; rulings: Rulings; compare: Compare },
): { refusals: Refusal[]; notes: Finding[] } {
  const failing = new Map<string, Sighting[]>()
  const notes = new Map<string, Finding>()
  const compared = new Map<string, Change[]>()
  for (const ancestor of ancestors.toReversed()) {
    const { history, revision } = ancestor
    const changes = compared.get(revision.snapshot.fingerprint) ?? compare(revision, event)
    compared.set(revision.snapshot.fingerprint, changes)
    const isRecent = isLatest(history, revision)
    for (const change of changes) {
      const sighting = { ...ancestor, change }
      const note = (rule: string, ...lines: string[]): unknown =>
        notes.set(change.identity, findingOf(event, change, 'info', rule, lines))
      if (failsIn(change, mode)) {
        const ruling = [event.name, revision.name]
          .flatMap((name) => rulings.get(name) ?? [])
          .find((one) => covers(one, sighting))
        if (!ruling) addTo(failing, change.identity, sighting)
        else if (isRecent) note('break-accepted', change.what, `Accepted: ${ruling.reason}`)
      } else if (isRecent && change.rule !== 'undecided') {
        const isHarmless = !change.fails && Object.keys(change.breaks).length === 0
        note(change.rule, isHarmless ? change.what : `${change.what} The mode ${mode} allows that.`)
      }
    }
    if (isRecent && changes.length === 0) {
      const message = `${event.name}: its schema changed, and is proved compatible.`
      notes.set('', findingAt(event.model.placeOf(), 'info', 'compatible-change', message, event.name))
    }
  }
  const refusals = [...failing.values()].map((sightings) => refuse(event, sightings, mode))
  return { refusals, notes: [...notes].flatMap(([identity, note]) => (failing.has(identity) ? [] : note)) }
}

function covers(ruling: Ruling, { history, revision, change }: Sighting): boolean {
  if (ruling.kind !== 'accepted-break' || ruling.rule !== change.rule || ruling.pointer !== change.pointer) return false
  if (!ruling.fingerprints.includes(revision.snapshot.fingerprint)) return false
  const isSameOutcome = ruling.outcome === digest(change.outcome)
  if (!ruling.isPublished || history.folder === undefined) return isSameOutcome
  // The version that holds the accepted change now guards this place, and catches whatever happens to it next.
  return !isLatest(history, revision)
}

const VICTIMS: Record<Direction, string> = {
  forward: 'old consumers, which would refuse what a new producer can write',
  backward: 'new consumers replaying old events, which would refuse what an old producer could write',
}

function refuse(event: LoadedEvent, sightings: readonly Sighting[], mode: Mode): Refusal {
  const { change } = sightings[0] as Sighting
  const { rule, pointer, what } = change
  const directions = [...new Set(sightings.flatMap((sighting) => brokenDirections(sighting.change, mode)))]
  const victims =
    directions.map((direction) => VICTIMS[direction]).join('; and ') || change.victims || 'old and new consumers'
  const versions = describeVersions(sightings.flatMap(({ history, revision }) => liveVersions(history, revision)))
  const accept = `eventseal accept --event ${event.name} --rule ${rule}${pointer && ` --pointer ${shellWord(pointer)}`} --reason <why>`
  const finding = findingOf(event, change, 'error', rule, [
    what,
    `${rule === 'undecided' ? 'May break' : 'Breaks'} ${victims} (against ${versions}).`,
    `Fix: ${change.fix ?? 'Undo the change.'} Or make the change in a new event, such as ${nextName(event.name)}, beside this one.`,
    `If the break is deliberate: \`${accept}\``,
  ])
  const witness = brokenDirections(change, mode)
    .map((direction) => change.breaks[direction]?.witness)
    .find((value) => value !== undefined)
  const fingerprints = [...new Set(sightings.map(({ revision }) => revision.snapshot.fingerprint))].sort()
  return {
    finding: witness === undefined ? finding : { ...finding, witness },
    acceptance: {
      kind: 'accepted-break',
      event: event.name,
      rule,
      pointer,
      change: what,
      outcome: digest(change.outcome),
      fingerprints,
    },
  }
}

function findingOf(
  event: LoadedEvent,
  change: Change,
  severity: Finding['severity'],
  rule: string,
  lines: string[],
): Finding {
  return {
    ...findingAt(change.place(), severity, rule, `${event.name}: ${lines.map(oneLine).join('\n')}`, event.name),
    pointer: change.pointer,
  }
}

function nextName(name: string): string {
  const [, stem, number = '1'] = /^(.*?)(?:V(\d+))?$/.exec(name) as RegExpExecArray
  return `${stem}V${Number(number) + 1}`
}
