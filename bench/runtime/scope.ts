/** Takes something to undo when a scope ends. */
export type Defer = (undo: () => unknown) => void

/** Runs `work`, then undoes what it deferred, last first. */
export async function scope<Result>(work: (defer: Defer) => Promise<Result>): Promise<Result> {
  const undos: (() => unknown)[] = []
  try {
    return await work((undo) => undos.unshift(undo))
  } finally {
    for (const undo of undos) await (async () => undo())().catch(console.error)
  }
}
