import { systemEnvironment } from '../../support/environment.js'
import type { Delivery } from '../broker.js'
import { merge } from '../reading/merge.js'
import type { Batch } from '../reading/readers.js'
import type { Cluster, Leaders } from './cluster.js'
import { Fetcher } from './fetcher.js'
import { edgeOffset } from './offsets.js'
import { patiently, waitOut } from './patience.js'
import { isRefusal } from './wire/errors.js'
import type { TopicPartition } from './wire/replies.js'

/** Reads a partition, and follows it to its next leader. */
async function* follow(
  fetcher: Fetcher,
  source: TopicPartition,
  from: number,
  signal: AbortSignal,
): AsyncGenerator<Batch<number>> {
  for (let offset = from, failures = 0; !signal.aborted; ) {
    try {
      for await (const batch of fetcher.read(source, offset, signal, () => {})) {
        offset = batch.next
        failures = 0
        yield batch
      }
    } catch (error) {
      await waitOut(error, ++failures)
    }
  }
}

/** `Broker.tail`, on a cluster that it closes when it ends. */
export async function* tail(
  cluster: Cluster,
  topic: string,
  from: 'earliest' | 'latest',
  signal: AbortSignal,
): AsyncGenerator<readonly Delivery[]> {
  const fetcher = new Fetcher(cluster)
  const leadersIfAny = (): Promise<Leaders> =>
    cluster
      .leaders(topic)
      .catch((error) => (isRefusal(error, 'UNKNOWN_TOPIC_OR_PARTITION') ? [] : Promise.reject(error)))
  try {
    let leaders = await patiently(leadersIfAny)
    const isNew = leaders.length === 0
    while (leaders.length === 0 && !signal.aborted) {
      await systemEnvironment.sleep(250, signal)
      leaders = await patiently(leadersIfAny)
    }
    const partitions = await Promise.all(
      leaders.map(async (_, partition) => {
        const offset = isNew ? 0 : await patiently(() => edgeOffset(cluster, { topic, partition }, from))
        return (reading: AbortSignal) => follow(fetcher, { topic, partition }, offset, reading)
      }),
    )
    yield* merge(partitions, signal)
  } finally {
    cluster.close()
  }
}
