/** The wait after the given number of failures in a row: it doubles from `firstMs` up to `maxMs`. */
export function backoffMs(failures: number, firstMs = 100, maxMs = 5000): number {
  return Math.min(maxMs, firstMs * 2 ** Math.min(failures - 1, 30))
}
