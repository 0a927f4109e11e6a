import type { Decision, VersionFile } from './registry/format.js'
import type { NamedEvent } from './snapshot.js'

export interface Version {
  readonly id: string
  /** Its number, with part of its digest if two branches took the same. A baseline, number 0, goes by its name. */
  readonly label: string
  readonly file: VersionFile
  readonly events: ReadonlyMap<string, Revision>
}

/** An event from one change to the next. Versions that leave it alone share one revision. */
export interface Revision extends NamedEvent {
  readonly versions: Version[]
}

/** The past of one document: its published versions, or its one state in the baseline of `--against`. */
export interface History {
  /** Where the document was last known to be. */
  readonly document: string
  /** Its folder in the registry. A baseline has none. */
  readonly folder: string | undefined
  readonly versions: readonly Version[]
  /** The versions that no other follows. There are several after branches that each published are merged. */
  readonly latest: readonly Version[]
  readonly revisions: readonly Revision[]
  readonly records: ReadonlyMap<string, Decision>
}

/** Replays the version files, each after its parents. */
export function replay(files: ReadonlyMap<string, VersionFile>): Pick<History, 'versions' | 'latest' | 'revisions'> {
  const ordered = [...files].sort(([idA, a], [idB, b]) => a.version - b.version || (idA < idB ? -1 : 1))
  const versions = new Map<string, Version>()
  const revisions: Revision[] = []
  for (const [at, [id, file]] of ordered.entries()) {
    const events = new Map(versions.get(file.parents[0] ?? '')?.events)
    for (const name of file.removed) events.delete(name)
    for (const [name, snapshot] of Object.entries(file.events)) {
      const revision = { name, snapshot, definitions: file.$defs, versions: [] }
      events.set(name, revision)
      revisions.push(revision)
    }
    const isShared = [ordered[at - 1], ordered[at + 1]].some((other) => other?.[1].version === file.version)
    const label = file.version === 0 ? id : `${file.version}${isShared ? id.slice(-17, -10) : ''}`
    const version = { id, label, file, events }
    for (const revision of events.values()) revision.versions.push(version)
    versions.set(id, version)
  }
  const followed = new Set(ordered.flatMap(([, file]) => file.parents))
  const all = [...versions.values()]
  return { versions: all, latest: all.filter(({ id }) => !followed.has(id)), revisions }
}

export function isLatest(history: History, revision: Revision): boolean {
  return history.latest.some(({ events }) => events.get(revision.name) === revision)
}

/** The record that retires `version` for the event `name`, if one does. */
export function retirementOf(history: History, version: Version, name: string): Decision | undefined {
  for (const record of history.records.values()) {
    if (record.kind !== 'retired-versions') continue
    if ((record.event ?? name) === name && record.versions.includes(version.id)) return record
  }
  return undefined
}

/** The versions with this revision that someone may still run or replay. */
export function liveVersions(history: History, revision: Revision): Version[] {
  return revision.versions.filter((version) => !retirementOf(history, version, revision.name))
}

/** Names versions in a sentence, with runs shortened: "versions 1-3, 7". */
export function describeVersions(versions: readonly Version[]): string {
  const labels = [...new Set(versions.toSorted((a, b) => a.file.version - b.file.version).map(({ label }) => label))]
  if (versions[0]?.file.version === 0) return labels.join(', ')
  const follows = (at: number): boolean => Number(labels[at]) === Number(labels[at - 1]) + 1
  const text = labels.map((label, at) => (follows(at) ? (follows(at + 1) ? '' : `-${label}`) : `, ${label}`)).join('')
  return `version${labels.length === 1 ? '' : 's'} ${text.slice(2)}`
}
