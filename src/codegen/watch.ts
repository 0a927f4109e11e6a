import { statSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'
import { diskFiles } from '../schema/files.js'
import type { Files } from '../schema/model.js'

const POLL_MS = 150

/**
 * Runs `work`, and again whenever a path that it asked about has changed, appeared or gone. It polls, because file
 * events are lost to editors that save by renaming, and on network and container volumes.
 */
export async function watch(work: (files: Files) => Promise<unknown>): Promise<never> {
  for (;;) {
    const seen = new Map<string, string>()
    const noting =
      <Result>(ask: (path: string) => Result) =>
      (path: string): Result => {
        if (!seen.has(path)) seen.set(path, stampOf(path))
        return ask(path)
      }
    await work({ kind: noting(diskFiles.kind), list: noting(diskFiles.list), read: noting(diskFiles.read) })

    const loaded = [...seen.values()].join()
    let [before, now] = [loaded, loaded]
    // A file that is still being written differs from one look to the next.
    while (now === loaded || now !== before) {
      await setTimeout(POLL_MS)
      before = now
      now = [...seen.keys()].map(stampOf).join()
    }
  }
}

function stampOf(path: string): string {
  try {
    const { ino, size, ctimeMs } = statSync(path)
    return `${ino} ${size} ${ctimeMs}`
  } catch {
    return 'absent'
  }
}
