import { once } from 'node:events'
import { Writable } from 'node:stream'
import type { Output } from './terminal.js'

/** Waits for a slow reader to catch up, and says whether there still is one: `| head` closes the pipe. */
export async function flush(output: Output): Promise<boolean> {
  if (!(output instanceof Writable)) return true
  if (output.errored) return false
  if (!output.writableNeedDrain) return true
  return once(output, 'drain').then(
    () => true,
    () => false,
  )
}
