import { basename, dirname, join, relative } from 'node:path'
import { isObject } from '../../contract/json.js'
import { ContractError } from '../../schema/contract-error.js'
import { LIMITS } from '../../schema/limits.js'
import type { Files, Finding } from '../../schema/model.js'
import { findingAt } from '../findings.js'
import { type History, replay } from '../history.js'
import {
  FORMAT,
  idOf,
  LATEST_PREFIX,
  RECORD_NAME,
  REGISTRY_FOLDER,
  type RecordFile,
  VERSION_NAME,
  type VersionFile,
} from './format.js'

/** Where one document's versions and records are kept. */
export interface Entry {
  readonly document: string
  readonly folder: string
  readonly names: readonly string[]
}

/**
 * The entries for documents in or below `base`. A registry mirrors the folder that it lies in, so one above `base` may
 * hold some, and so may one below: a contract has the same history whichever path it is checked by.
 */
export function findEntries(base: string, files: Files, depth: number = LIMITS.folderDepth): Entry[] {
  const entries: Entry[] = []
  const collect = (folder: string, document: string, left: number): void => {
    if (files.kind(folder) !== 'folder') return
    const names = files.list(folder).filter((name) => !name.startsWith('.'))
    if (names.some(isRegistryFile)) entries.push({ document, folder, names })
    else if (left > 0) for (const name of names.sort()) collect(join(folder, name), join(document, name), left - 1)
  }
  const descend = (folder: string, left: number): void => {
    collect(join(folder, REGISTRY_FOLDER), folder, left)
    if (left === 1 || files.kind(folder) !== 'folder') return
    for (const name of files.list(folder).sort()) {
      const isHidden = name.startsWith('.') || name === 'node_modules'
      if (!isHidden && files.kind(join(folder, name)) === 'folder') descend(join(folder, name), left - 1)
    }
  }
  for (let below = base; dirname(below) !== below; below = dirname(below)) {
    collect(join(dirname(below), REGISTRY_FOLDER, relative(dirname(below), base)), base, depth)
  }
  descend(base, depth)
  return entries
}

function isRegistryFile(name: string): boolean {
  return VERSION_NAME.test(name) || RECORD_NAME.test(name) || /^latest-\d+-[0-9a-f]+$/.test(name)
}

const RESTORE = 'Restore it from version control. To change a contract, edit its source and run `eventseal publish`.'

export function missingFile(folder: string, name: string): Finding {
  const message = `The published version ${name} has been deleted.\n${RESTORE}`
  return findingAt(join(folder, name), 'error', 'registry-damaged', message)
}

/** @throws {ContractError} if a file was edited or deleted, or was written by a later release. */
export function readHistory({ document, folder, names }: Entry, files: Files): History {
  const faults: Finding[] = []
  const fault = (name: string, rule: string, message: string): undefined => {
    faults.push(findingAt(join(folder, name), 'error', rule, message))
  }
  const textOf = (name: string): string => new TextDecoder().decode(files.read(join(folder, name)))
  const edited = (name: string): undefined =>
    fault(name, 'registry-damaged', `This file of the registry was edited after it was written.\n${RESTORE}`)

  // The digest is of the parsed content, so line endings and formatters make no difference.
  const read = <File extends VersionFile | RecordFile>(pattern: RegExp): Map<string, File> => {
    const found = new Map<string, File>()
    for (const name of names.filter((name) => pattern.test(name)).sort()) {
      const [id, content] = [basename(name, '.json'), parsed(textOf(name))]
      if (isObject(content) && Number(content.format) > FORMAT) {
        fault(name, 'registry-format', `This file has format ${content.format}. Upgrade eventseal to read it.`)
      } else if (isObject(content) && idOf(content as unknown as File) === id) found.set(id, content as unknown as File)
      else edited(name)
    }
    return found
  }
  const versions = read<VersionFile>(VERSION_NAME)
  const records = read<RecordFile>(RECORD_NAME)

  const markers = names.filter((name) => name.startsWith(LATEST_PREFIX))
  const marked = markers.map((name) => name.slice(LATEST_PREFIX.length))
  for (const [at, name] of markers.entries()) if (textOf(name).trim() !== marked[at]) edited(name)
  const expected = new Set([...marked, ...[...versions.values()].flatMap(({ parents }) => parents)])
  for (const id of expected) if (!names.includes(`${id}.json`)) faults.push(missingFile(folder, `${id}.json`))
  if (versions.size > 0 && markers.length === 0) {
    fault('', 'registry-damaged', `The file that names the latest version has been deleted.\n${RESTORE}`)
  }
  if (faults.length > 0) throw new ContractError(faults)
  return { document, folder, records, ...replay(versions) }
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}
