import type { Definitions } from '../../contract/definitions.js'
import { digest } from '../fingerprint.js'
import type { Snapshot } from '../snapshot.js'

// docs/evolving-events.md describes these files. Every later release must be able to read them.

export const REGISTRY_FOLDER = '.eventseal'
export const FORMAT = 1

/** What changed since the first parent. The file's name holds the digest of this content, so an edit shows. */
export interface VersionFile {
  readonly format: number
  readonly version: number
  readonly title: string
  /** None for the first version, and several for the one that joins branches which each published. */
  readonly parents: readonly string[]
  /** The records that were in force when this version passed the gate. */
  readonly records: readonly string[]
  readonly removed: readonly string[]
  readonly events: Readonly<Record<string, Snapshot>>
  readonly $defs: Definitions
}

/** Nobody runs or replays these versions any more: of one event, or of all. */
export interface RetiredVersions {
  readonly kind: 'retired-versions'
  readonly event?: string
  readonly versions: readonly string[]
}

/** The event may leave the contract. */
export interface RetiredEvent {
  readonly kind: 'retired-event'
  readonly event: string
  readonly fingerprints: readonly string[]
}

/** One break is deliberate. */
export interface AcceptedBreak {
  readonly kind: 'accepted-break'
  readonly event: string
  readonly rule: string
  readonly pointer: string
  /** The change, in words for the reviewer. */
  readonly change: string
  /** The digest of what it changed to. */
  readonly outcome: string
  /** The revisions of the event that it breaks. */
  readonly fingerprints: readonly string[]
}

export type Decision = (RetiredVersions | RetiredEvent | AcceptedBreak) & { readonly reason: string }
export type RecordFile = Decision & { readonly format: number }

export const VERSION_NAME = /^\d{4,}-[0-9a-f]{16}\.json$/
export const RECORD_NAME = /^(retired-versions|retired-event|accepted-break)-[0-9a-f]{16}\.json$/
/** A version names its parents, so only the deletion of the latest needs another file to show it. */
export const LATEST_PREFIX = 'latest-'

export function idOf(file: VersionFile | RecordFile): string {
  return `${'kind' in file ? file.kind : String(file.version).padStart(4, '0')}-${digest(file)}`
}
