import type { Delivery } from '../broker.js'
import type { Batch } from './readers.js'

/** Reads partitions side by side, as fast as the caller takes their messages, until one fails or `signal` aborts. */
export async function* merge(
  partitions: readonly ((signal: AbortSignal) => AsyncIterable<Batch<unknown>>)[],
  signal: AbortSignal,
): AsyncGenerator<readonly Delivery[]> {
  type Iterator = AsyncIterator<Batch<unknown>>
  const ready: { iterator: Iterator; step: Promise<IteratorResult<Batch<unknown>>> }[] = []
  let wake = (): void => {}
  const advance = (iterator: Iterator): void => {
    const step = iterator.next()
    const arrive = (): void => {
      ready.push({ iterator, step })
      wake()
    }
    step.then(arrive, arrive)
  }
  const controllers = partitions.map((read) => {
    const controller = new AbortController()
    advance(read(controller.signal)[Symbol.asyncIterator]())
    return controller
  })
  const onAbort = (): void => wake()
  signal.addEventListener('abort', onAbort)
  try {
    while (!signal.aborted) {
      const next = ready.shift()
      if (!next) {
        await new Promise<void>((resolve) => {
          wake = resolve
        })
        continue
      }
      const step = await next.step
      if (step.done) return
      if (step.value.deliveries.length > 0) yield step.value.deliveries
      advance(next.iterator)
    }
  } finally {
    signal.removeEventListener('abort', onAbort)
    for (const controller of controllers) controller.abort()
  }
}
