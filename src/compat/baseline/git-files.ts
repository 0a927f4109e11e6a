import { spawnSync } from 'node:child_process'
import { existsSync, realpathSync } from 'node:fs'
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path'
import { EventsealError } from '../../contract/errors.js'
import { diskFiles } from '../../schema/files.js'
import type { Files } from '../../schema/model.js'
import { DATA_FILE } from '../../schema/source/sources.js'

/** The files of a repository as one commit has them, at the paths that they have in the working tree. */
export interface Commit extends Files {
  /** The files of the commit that the working tree no longer has. */
  deleted(): string[]
}

interface TreeEntry {
  readonly mode: string
  readonly id: string
}

const [FOLDER, LINK, SUBMODULE] = ['040000', '120000', '160000']
const MAX_LINKS = 40

/**
 * Opens `ref` in the repository that holds `path`.
 *
 * @throws {EventsealError} BASELINE_MISSING, if there is no such repository or commit.
 */
export function openCommit(ref: string, path: string): Commit {
  let cwd = path
  while (diskFiles.kind(cwd) !== 'folder') cwd = dirname(cwd)
  const git = (args: string[], input?: string): Buffer => {
    const { error, status, stdout, stderr } = spawnSync('git', args, { cwd, input, maxBuffer: 2 ** 30 })
    if (!error && status === 0) return stdout
    const cause = error ? `git could not be run (${error.message})` : stderr.toString().split('\n')[0]
    throw new EventsealError(
      'BASELINE_MISSING',
      `The baseline ${JSON.stringify(ref)} is no file or folder, and cannot be read as a git ref${cause ? `: ${cause}` : ''}.\n` +
        'Check its spelling. In CI, a shallow clone lacks other branches, so fetch the baseline first.',
    )
  }
  const commit = git(['rev-parse', '--verify', '--quiet', '--end-of-options', `${ref}^{commit}`])
    .toString()
    .trim()
  const top = realpathSync(git(['rev-parse', '--show-toplevel']).toString().trimEnd())
  const [given, real] = [cwd, realpathSync(cwd)]
  cwd = top

  const trees = new Map<string, Map<string, TreeEntry>>()
  const treeOf = (id: string): Map<string, TreeEntry> => {
    if (!trees.has(id)) {
      const lines = git(['ls-tree', '-z', id])
        .toString()
        .matchAll(/(\d+) \w+ (\w+)\t([^\0]+)/g)
      trees.set(id, new Map([...lines].map(([, mode = '', entry = '', name = '']) => [name, { mode, id: entry }])))
    }
    return trees.get(id) as Map<string, TreeEntry>
  }

  const blobs = new Map<string, Buffer>()
  // Starting git costs more than reading a file, so the contracts beside a file come along with it.
  const blobOf = (id: string, beside: ReadonlyMap<string, TreeEntry> = new Map()): Buffer => {
    if (!blobs.has(id)) {
      const neighbours = [...beside].filter(([name, { mode }]) => DATA_FILE.test(name) && mode !== FOLDER)
      const ids = [...new Set([id, ...neighbours.map(([, entry]) => entry.id)])]
      const output = git(['cat-file', '--batch'], ids.join('\n'))
      for (let at = 0, start = 0; at < output.length; ) {
        start = output.indexOf('\n', at) + 1
        const [name = '', , size] = output.toString('latin1', at, start - 1).split(' ')
        if (size !== undefined) blobs.set(name, output.subarray(start, start + Number(size)))
        at = size === undefined ? start : start + Number(size) + 1
      }
    }
    return blobs.get(id) ?? git(['cat-file', 'blob', id])
  }

  /** What is outside the repository, or installed into it, is the same for every commit: its path on disk. */
  const find = (file: string, links = 0): (TreeEntry & { beside?: Map<string, TreeEntry> }) | string | undefined => {
    const inside = relative(top, links === 0 ? resolve(real, relative(given, file)) : file)
    const names = inside.split(sep).filter(Boolean)
    if (names[0] === '..' || isAbsolute(inside) || names.includes('node_modules')) return file
    let found: TreeEntry & { beside?: Map<string, TreeEntry> } = { mode: FOLDER, id: commit }
    for (const [at, name] of names.entries()) {
      const beside = found.mode === FOLDER ? treeOf(found.id) : undefined
      const entry = beside?.get(name)
      if (!entry || links > MAX_LINKS) return undefined
      if (entry.mode === SUBMODULE) {
        const message = `${basename(file)} is in the submodule ${name}, which --against cannot read at a git ref.`
        if (at === names.length - 1 && !existsSync(file)) return undefined
        throw new EventsealError('BASELINE_MISSING', `${message}\nCheck the baseline out, and give its folder.`)
      }
      if (entry.mode === LINK) {
        const target = resolve(top, ...names.slice(0, at), blobOf(entry.id).toString())
        return find(join(target, ...names.slice(at + 1)), links + 1)
      }
      found = { ...entry, ...(beside && { beside }) }
    }
    return found
  }

  return {
    kind(file) {
      const found = find(file)
      if (typeof found === 'string') return diskFiles.kind(found)
      return found && (found.mode === FOLDER ? 'folder' : 'file')
    },
    list(folder) {
      const found = find(folder) ?? folder
      return typeof found === 'string' ? diskFiles.list(found) : [...treeOf(found.id).keys()]
    },
    read(file) {
      const found = find(file)
      if (found === undefined) throw new EventsealError('ENOENT', `${file} is not in ${ref}.`)
      return typeof found === 'string' ? diskFiles.read(found) : blobOf(found.id, found.beside)
    },
    deleted: () =>
      git(['diff', '--name-only', '--diff-filter=D', '--no-renames', '-z', commit, '--'])
        .toString()
        .split('\0')
        .filter(Boolean)
        .map((name) => resolve(given, relative(real, join(top, name)))),
  }
}
