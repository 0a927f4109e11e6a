/** Runs `work` with a signal that aborts on Ctrl-C or SIGTERM. A second one ends the process as usual. */
export async function untilInterrupted<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const interrupted = new AbortController()
  const abort = (): void => interrupted.abort()
  process.once('SIGINT', abort).once('SIGTERM', abort)
  try {
    return await work(interrupted.signal)
  } finally {
    process.off('SIGINT', abort).off('SIGTERM', abort)
  }
}
