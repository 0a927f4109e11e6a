const WRAPPERS = ['cause', 'originalError', 'parent', 'driverError', 'meta', 'driverAdapterError'] as const

/** An error and all that it wraps, outermost first. Each ORM keeps the driver's error under a name of its own. */
export function causesOf(error: unknown): Record<string, unknown>[] {
  const found = new Set<unknown>([error])
  for (const each of found) {
    if (typeof each !== 'object' || each === null) continue
    for (const name of WRAPPERS) found.add((each as Record<string, unknown>)[name])
  }
  return [...found].filter((each): each is Record<string, unknown> => typeof each === 'object' && each !== null)
}
