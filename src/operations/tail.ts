import type { Broker } from '../brokers/broker.js'
import { openEnvelope } from '../contract/envelope.js'
import type { AnyEventType } from '../contract/event-type.js'
import { Receiver } from '../inbox/receive.js'

export interface TailedEvent {
  readonly id: string
  readonly source: string
  readonly type: string
  readonly key: string | null
  readonly sequence: number | undefined
  readonly time: Date
  readonly partition: number
  readonly offset: string
  /** `unchecked` for a type that is not among those given. */
  readonly verdict: 'valid' | 'invalid' | 'unchecked'
  readonly problem: string | undefined
  /** Undefined if the message is not JSON. */
  readonly data: unknown
}

/** A topic's events as a consumer of `types` would judge them, until `signal` aborts. It moves no consumer's offset. */
export async function* tailEvents(
  broker: Broker,
  types: readonly AnyEventType[],
  topic: string,
  from: 'earliest' | 'latest',
  signal: AbortSignal,
): AsyncGenerator<TailedEvent> {
  const receiver = new Receiver(types)
  for await (const deliveries of broker.tail(topic, from, signal)) {
    for (const delivery of deliveries) {
      const { id, source, type, sequence, time, event, fault } = receiver.receive(delivery)
      const opened = event ? undefined : openEnvelope(delivery.value, delivery.headers)
      const problem = types.length > 0 ? fault : opened?.fault && `The message ${opened.fault}`
      const verdict = event ? 'valid' : problem ? 'invalid' : 'unchecked'
      const { key, partition, offset } = delivery
      const data = event ? event.data : opened?.data
      yield { id, source, type, key, sequence, time: new Date(time), partition, offset, verdict, problem, data }
    }
  }
}
