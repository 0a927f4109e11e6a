import { join, relative, resolve } from 'node:path'
import { conjuncts } from '../../contract/definitions.js'
import { ContractError } from '../../schema/contract-error.js'
import { diskFiles } from '../../schema/files.js'
import { loadContracts } from '../../schema/load.js'
import type { Contract, Files, Finding } from '../../schema/model.js'
import { DATA_FILE } from '../../schema/source/sources.js'
import { type History, replay } from '../history.js'
import { FORMAT, VERSION_NAME } from '../registry/format.js'
import { findEntries, missingFile } from '../registry/read.js'
import { isAbsence, type Scope } from '../scope.js'
import { type Document, documentsOf, loadedEvent } from '../snapshot.js'
import type { Commit } from './git-files.js'

export interface Against {
  /** As it was typed: a file or a folder, relative to `cwd`, or else a git ref. */
  readonly baseline: string
  readonly cwd: string
}

/**
 * The baseline's documents, each as a history of one version, at the path where the scope would have it.
 *
 * @throws {EventsealError} if the baseline is missing or cannot be loaded.
 */
export async function readBaseline(
  scope: Scope,
  { baseline, cwd }: Against,
): Promise<{ histories: History[]; findings: Finding[] }> {
  const load = (path: string, files: Files): readonly Contract[] => {
    try {
      // A slip that has since been corrected must not block the correction.
      return loadContracts(path, { ...scope.options, files, lenient: true, quiet: true }).contracts
    } catch (error) {
      if (!(error instanceof ContractError)) throw error
      const prefix = `The baseline ${baseline} cannot be read. `
      throw new ContractError(error.findings.map((finding) => ({ ...finding, message: prefix + finding.message })))
    }
  }
  const asHistories = (documents: Document[]): History[] => documents.map((one) => asHistory(one, baseline))

  const path = resolve(cwd, baseline)
  const kind = baseline === '' ? undefined : diskFiles.kind(path)
  if (kind === 'folder') {
    const documents = documentsOf(load(path, diskFiles))
    const placed = documents.map((document) => ({ ...document, path: join(scope.base, relative(path, document.path)) }))
    const only = placed.length === 1 ? placed.map((document) => asCopy(document, scope)) : placed
    return { histories: asHistories(only), findings: [] }
  }
  if (kind === 'file') {
    const documents = documentsOf(load(path, diskFiles)).map((document) => {
      return asCopy({ ...document, path: join(scope.base, relative(join(path, '..'), path)) }, scope)
    })
    return { histories: asHistories(documents), findings: [] }
  }

  const { openCommit } = await import('./git-files.js')
  const commit = openCommit(baseline, scope.path)
  let documents: Document[]
  try {
    documents = documentsOf(load(scope.path, commit))
  } catch (error) {
    if (!isAbsence(error)) throw error
    documents = formerDocuments(scope, commit, load)
  }
  return { histories: asHistories(documents), findings: deletedVersions(scope, commit) }
}

/** One file against another is the same document, whatever they are called. */
function asCopy(old: Document, scope: Scope): Document {
  const [now] = scope.documents
  if (!now || scope.path === scope.base) return old
  const [event, counterpart] = [old.events[0], now.events[0]]
  const isPlain = old.kind === 'json-schema' && now.kind === 'json-schema'
  if (!isPlain || !event || !counterpart || hasTitle(old)) return { ...old, path: now.path }

  // With no title, a plain schema has its name from its file, and perhaps its type and topic too.
  const renamed = (text: string): string => (text === event.name ? counterpart.name : text)
  const [topic, ...topics] = event.model.topics
  const model = { ...event.model, name: counterpart.name, type: renamed(event.model.type) }
  const copy = loadedEvent({ ...model, topics: [renamed(topic), ...topics] }, event.snapshot.mode)
  return { ...old, path: now.path, events: [copy] }
}

function hasTitle({ events }: Document): boolean {
  return events.some(({ model: { payload } }) =>
    conjuncts(payload.root, payload.definitions)
      .slice(0, 2)
      .some((part) => part.title),
  )
}

/** A contract that the commit lacks is new, unless it is one that the commit has under another name. */
function formerDocuments(
  scope: Scope,
  commit: Commit,
  load: (path: string, files: Files) => readonly Contract[],
): Document[] {
  const names = new Set(scope.documents.flatMap(({ events }) => events.map(({ name }) => name)))
  return commit
    .deleted()
    .filter((file) => DATA_FILE.test(file) && !file.includes('.eventseal'))
    .flatMap((file) => {
      try {
        return documentsOf(load(file, commit))
      } catch (error) {
        if (error instanceof ContractError) return []
        throw error
      }
    })
    .filter(({ events }) => events.some(({ name }) => names.has(name)))
}

/** A registry can be sound in itself and still lack versions: when its folder was deleted, or rolled back. */
function deletedVersions(scope: Scope, commit: Commit): Finding[] {
  const kept = new Set(scope.published.flatMap(({ versions }) => versions.map(({ id }) => `${id}.json`)))
  return findEntries(scope.base, commit, scope.path === scope.base ? undefined : 1).flatMap(({ folder, names }) =>
    names.filter((name) => VERSION_NAME.test(name) && !kept.has(name)).map((name) => missingFile(folder, name)),
  )
}

function asHistory({ path, title, events }: Document, label: string): History {
  const snapshots = Object.fromEntries(events.map(({ name, snapshot }) => [name, snapshot]))
  const $defs = events[0]?.definitions ?? {}
  const file = { format: FORMAT, version: 0, title, parents: [], records: [], removed: [], events: snapshots, $defs }
  return { document: path, folder: undefined, records: new Map(), ...replay(new Map([[label, file]])) }
}
