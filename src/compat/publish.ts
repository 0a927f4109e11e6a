import { mkdirSync, renameSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { withDefinitions } from '../contract/definitions.js'
import { isObject, type JsonSchema, type SchemaObject } from '../contract/json.js'
import { withoutAnnotations } from './fingerprint.js'
import type { History } from './history.js'
import type { Lineage } from './lineage.js'
import { FORMAT, REGISTRY_FOLDER, type VersionFile } from './registry/format.js'
import { commitAll, stageVersion } from './registry/write.js'
import type { Scope } from './scope.js'
import { type Document, PARTS, type Snapshot } from './snapshot.js'
import { type Pending, pendingIn } from './unpublished.js'

/** Where a document's versions and records go. */
export function folderFor(scope: Scope, document: string, history: History | undefined): string {
  return history?.folder ?? join(scope.base, REGISTRY_FOLDER, relative(scope.base, document))
}

/** Adds a version for each document that has changed. Call it only when the gate has passed. */
export function publishVersions(scope: Scope, { histories }: Lineage): { document: Document; version: number }[] {
  const planned = scope.documents.flatMap((document) => {
    const history = histories.get(document)
    const pending = pendingIn(document, history)
    return pending ? [{ document, history, file: versionFile(document, history, pending) }] : []
  })
  commitAll(
    planned.map(({ document, history, file }) => () => {
      return stageVersion(folderFor(scope, document.path, history), file, history?.versions.map(({ id }) => id) ?? [])
    }),
  )
  // The history of a renamed document follows it.
  for (const [document, { document: former, folder }] of histories) {
    if (former === document.path || folder === undefined) continue
    const target = folderFor(scope, document.path, undefined)
    mkdirSync(dirname(target), { recursive: true })
    renameSync(folder, target)
  }
  return planned.map(({ document, file }) => ({ document, version: file.version }))
}

/** Holds no date or path, so the same change published twice, or on two branches, is the same file. */
function versionFile(document: Document, history: History | undefined, { changed, removed }: Pending): VersionFile {
  const events = changed.map(({ name, snapshot }): [string, Snapshot] => {
    const schemas = PARTS.filter((part) => part in snapshot).map((part) => [
      part,
      withoutAnnotations(snapshot[part] ?? true),
    ])
    return [name, { ...snapshot, ...Object.fromEntries(schemas) }]
  })
  const roots = events.flatMap(([, snapshot]) => PARTS.flatMap((part) => snapshot[part] ?? []))
  const sharing = roots.filter((root) => isObject(root) && !root.$defs)
  const { $defs = {} } = withoutAnnotations(
    withDefinitions({ allOf: sharing }, changed[0]?.definitions ?? {}),
  ) as SchemaObject
  return {
    format: FORMAT,
    version: (history?.versions.at(-1)?.file.version ?? 0) + 1,
    title: document.title,
    parents: history?.latest.map(({ id }) => id) ?? [],
    records: [...(history?.records.keys() ?? [])],
    removed,
    events: Object.fromEntries(events),
    $defs: $defs as Record<string, JsonSchema>,
  }
}
