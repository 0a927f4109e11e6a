import { randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { type Decision, FORMAT, idOf, LATEST_PREFIX, type VersionFile } from './format.js'

/** Files that are ready beside their place. Readers do not see them until `commit`. */
export interface Staged {
  commit(): void
  discard(): void
}

function stage(folder: string, files: Readonly<Record<string, string>>): Staged {
  const staging = join(dirname(folder), `.staging-${randomUUID()}`)
  const discard = (): void => rmSync(staging, { recursive: true, force: true })
  try {
    mkdirSync(staging, { recursive: true })
    for (const [name, text] of Object.entries(files)) writeFileSync(join(staging, name), text, { flush: true })
  } catch (error) {
    discard()
    throw error
  }
  return {
    commit() {
      if (!existsSync(folder)) renameSync(staging, folder)
      else for (const name of Object.keys(files)) renameSync(join(staging, name), join(folder, name))
    },
    discard,
  }
}

function asText(content: unknown): string {
  return `${JSON.stringify(content, null, 2)}\n`
}

/** The version goes in first and the older markers go last, so a crash at any point leaves a sound registry. */
export function stageVersion(folder: string, file: VersionFile, ancestors: readonly string[]): Staged {
  const id = idOf(file)
  const staged = stage(folder, { [`${id}.json`]: asText(file), [LATEST_PREFIX + id]: `${id}\n` })
  return {
    ...staged,
    commit() {
      staged.commit()
      const outdated = new Set(ancestors.map((ancestor) => LATEST_PREFIX + ancestor))
      for (const name of readdirSync(folder)) if (outdated.has(name)) rmSync(join(folder, name), { force: true })
    },
  }
}

/** Gives the path of the record. Each is a file of its own, so branches that each add one merge cleanly. */
export function writeRecord(folder: string, decision: Decision): string {
  const file = { format: FORMAT, ...decision }
  const name = `${idOf(file)}.json`
  commitAll([() => stage(folder, { [name]: asText(file) })])
  return join(folder, name)
}

/** Stages everything before it commits anything, so a full disk or a missing permission changes nothing. */
export function commitAll(steps: readonly (() => Staged)[]): void {
  const staged: Staged[] = []
  try {
    for (const step of steps) staged.push(step())
    for (const files of staged) files.commit()
  } finally {
    for (const files of staged) files.discard()
  }
}
