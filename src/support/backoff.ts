/** The wait after the given number of failures in a row: it doubles from `firstMs` up to `maxMs`. */
export function backoffMs(failures: number, firstMs = 100, maxMs = 5000): number {
  return Math.min(maxMs, firstMs * 2 ** Math.min(failures - 1, 30))
}

/** The wait after conflicts in a row. It is random, so that the rivals do not meet again. */
export function conflictBackoffMs(conflicts: number): number {
  return Math.random() * backoffMs(conflicts, 4, 500)
}

const EXPECT_FOR_MS = 200

/** When to look again for work whose transaction was about to commit `waitedMs` ago. After a while, only polls do. */
export function expectingMs(waitedMs: number): number | undefined {
  return waitedMs < EXPECT_FOR_MS ? Math.max(1, waitedMs / 2) : undefined
}
