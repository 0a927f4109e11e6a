import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { EventsealError } from '../contract/errors.js'
import { diskFiles } from '../schema/files.js'
import { MARKER } from './module.js'

function textOf(file: string): string | undefined {
  return diskFiles.kind(file) ? new TextDecoder().decode(readFileSync(file)) : undefined
}

/** The paths of the files that `folder` lacks, or holds otherwise. Line endings that git changed do not count. */
export function staleFiles(folder: string, files: ReadonlyMap<string, string>): string[] {
  return [...files].flatMap(([name, text]) =>
    textOf(join(folder, name))?.replaceAll('\r\n', '\n') === text ? [] : [name],
  )
}

/**
 * Brings `folder` up to date, and gives the paths that changed. A reader sees the old file or the new, never a part.
 *
 * @throws {EventsealError} before writing, if a file that eventseal did not write is in the way.
 */
export function writeFiles(folder: string, files: ReadonlyMap<string, string>): string[] {
  if (diskFiles.kind(folder) === 'file') {
    throw new EventsealError('OUTPUT_IN_THE_WAY', `${folder} is a file. Give --out a folder.`)
  }
  const stale = staleFiles(folder, files)
  for (const file of stale.map((name) => join(folder, name))) {
    const text = textOf(file)
    // A merge conflict or a licence may stand above the marker.
    if (
      !text?.trim() ||
      text
        .slice(0, 4096)
        .split('\n')
        .some((line) => line.startsWith(MARKER))
    )
      continue
    const message = `${file} was not written by eventseal, so it is left alone. Move it, or give --out another folder.`
    throw new EventsealError('OUTPUT_IN_THE_WAY', message)
  }
  mkdirSync(folder, { recursive: true })
  for (const name of stale) {
    const temporary = join(folder, `.${name}.${process.pid}.tmp`)
    try {
      writeFileSync(temporary, files.get(name) as string)
      renameSync(temporary, join(folder, name))
    } finally {
      rmSync(temporary, { force: true })
    }
  }
  return stale
}
