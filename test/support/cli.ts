import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { onTestFinished } from 'vitest'
import { run } from '../../cli/run.js'

/** Paths and their contents. Text and bytes are written as they are, anything else as JSON; undefined deletes. */
export type Tree = Record<string, unknown>

export function writeTree(folder: string, tree: Tree) {
  for (const [path, content] of Object.entries(tree)) {
    const file = join(folder, path)
    if (content === undefined) {
      rmSync(file, { recursive: true })
      continue
    }
    mkdirSync(dirname(file), { recursive: true })
    const isRaw = typeof content === 'string' || content instanceof Uint8Array
    writeFileSync(file, isRaw ? content : `${JSON.stringify(content, null, 2)}\n`)
  }
}

/** A folder that holds `tree` until the current test ends. */
export function tempFolder(tree: Tree = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'eventseal-')))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  writeTree(folder, tree)
  return folder
}

/** Runs the CLI in this process. A string is split at spaces. */
export async function eventseal(
  cwd: string,
  args: string | readonly string[],
  { env = {}, isTTY = false }: { env?: Record<string, string>; isTTY?: boolean } = {},
) {
  const result = { code: 0, stdout: '', stderr: '' }
  result.code = await run(typeof args === 'string' ? args.split(' ').filter(Boolean) : args, {
    cwd,
    env,
    stdout: { isTTY, write: (text) => (result.stdout += text) },
    stderr: { isTTY, write: (text) => (result.stderr += text) },
  })
  return result
}
