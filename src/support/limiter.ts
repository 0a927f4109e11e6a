export type Limiter = <Result>(work: () => Promise<Result>) => Promise<Result>

/** Lets `size` pieces of work run at once. The rest wait their turn. */
export function createLimiter(size: number): Limiter {
  let free = size
  // A Set keeps arrival order, and gives up its first entry cheaply however long the queue is.
  const waiting = new Set<() => void>()
  return async (work) => {
    if (free > 0) free--
    else await new Promise<void>((resolve) => waiting.add(resolve))
    try {
      return await work()
    } finally {
      const [next] = waiting
      if (next) {
        waiting.delete(next)
        next()
      } else free++
    }
  }
}
