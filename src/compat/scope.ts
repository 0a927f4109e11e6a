import { dirname, sep } from 'node:path'
import { ContractError } from '../schema/contract-error.js'
import { diskFiles } from '../schema/files.js'
import { loadContracts } from '../schema/load.js'
import type { Loaded, LoadOptions } from '../schema/model.js'
import { DATA_FILE } from '../schema/source/sources.js'
import type { History } from './history.js'
import { findEntries, readHistory } from './registry/read.js'
import { type Document, documentsOf } from './snapshot.js'

/** The contract that a command was pointed at, and what the registry holds for it. */
export interface Scope {
  readonly path: string
  /** `path`, or the folder that it is in. */
  readonly base: string
  readonly options: LoadOptions
  readonly loaded: Loaded
  /** Why there are no documents, if there are none. */
  readonly absence: ContractError | undefined
  readonly documents: readonly Document[]
  /** With those of a file's neighbours, since it may have been renamed or have taken their events. */
  readonly published: readonly History[]
}

const NOTHING_LOADED: Loaded = { contracts: [], warnings: [], files: [] }

export function isAbsence(error: unknown): error is ContractError {
  return error instanceof ContractError && error.findings.every(({ rule }) => rule === 'no-contract')
}

/** A contract that is gone is no fault here: if it was published, the gate has something to say about that. */
export function openScope(path: string, options: LoadOptions, given?: Loaded): Scope {
  let [loaded, absence]: [Loaded, ContractError?] = [NOTHING_LOADED]
  try {
    loaded = given ?? loadContracts(path, options)
  } catch (error) {
    if (!isAbsence(error)) throw error
    absence = error
  }
  const kind = diskFiles.kind(path)
  const isFile = kind === 'file' || (kind === undefined && DATA_FILE.test(path))
  const base = isFile ? dirname(path) : path
  const published = findEntries(base, diskFiles, isFile ? 1 : undefined).map((entry) => readHistory(entry, diskFiles))
  let documents: Document[] | undefined
  return {
    path,
    base,
    options,
    loaded,
    absence,
    published,
    get documents() {
      documents ??= documentsOf(loaded.contracts)
      return documents
    },
  }
}

export function isWithin(path: string, file: string): boolean {
  return file === path || file.startsWith(path.endsWith(sep) ? path : path + sep)
}
