import type { Broker, Delivery, Message, SubscribeOptions, Subscription } from '../../brokers/broker.js'
import { refuseOversized } from '../../brokers/limits.js'
import { backoffMs } from '../../support/backoff.js'
import { mix } from '../chance.js'
import { describeMessage } from './journal.js'
import type { Cursor, Member } from './log.js'
import { sleep } from './sleep.js'
import type { Fault, Process, Task } from './tasks.js'
import { never, type World } from './world.js'

const MAX_MESSAGE_BYTES = 1_000_000
const SEND_FAULTS: readonly Fault[] = ['lost-ack', 'crash-after']

/** A batch that a consumer has in hand. */
export interface DeliveryTask extends Task {
  readonly kind: 'delivery'
  readonly consumer: string
  readonly deliveries: readonly Delivery[]
}

export function isDelivery(task: Task): task is DeliveryTask {
  return task.kind === 'delivery'
}

/** One process's connection to the kit's broker. */
export class ScheduledBroker implements Broker {
  readonly maxMessageBytes = MAX_MESSAGE_BYTES
  readonly #world: World
  readonly #process: Process
  readonly #members = new Set<Member>()

  constructor(world: World, process: Process) {
    this.#world = world
    this.#process = process
  }

  async send(messages: readonly Message[]): Promise<void> {
    const { scheduler, journal, log, options } = this.#world
    const [first] = messages
    if (!first) return
    refuseOversized(messages, MAX_MESSAGE_BYTES)

    const task = scheduler.tasks.current
    const takesTurn = options.isSimulated && task?.kind === 'loop' && scheduler.tasks.mayWait
    const fault = takesTurn ? await scheduler.turn(task, mix(journal.causeOf(first), 'send'), SEND_FAULTS) : undefined
    log.append(messages, scheduler.clock.now)
    if (!fault) return
    const { service } = this.#process
    const sent = messages.map(describeMessage).join(', ')
    if (fault === 'lost-ack') {
      journal.fault(service, `sends ${sent}, but the broker's acknowledgement is lost`)
      throw new Error("The broker's acknowledgement was lost")
    }
    journal.fault(service, `crashes after sending ${sent}, and restarts`)
    this.#process.crash()
    return never()
  }

  subscribe(options: SubscribeOptions): Subscription {
    const { scheduler, log } = this.#world
    const stopping = new AbortController()
    let inHand = 0
    const member: Member = {
      options,
      read: (cursor) => {
        if (stopping.signal.aborted) return
        cursor.owner = member
        inHand++
        scheduler.soon(this.#process, () =>
          this.#deliver(options, cursor, stopping.signal, () => {
            inHand--
            cursor.owner = undefined
            if (cursor.offset < cursor.messages.length) member.read(cursor)
          }),
        )
      },
    }
    this.#members.add(member)
    log.join(member)
    options.onHealth()
    return {
      stop: async () => {
        stopping.abort()
        while (inHand > 0) await sleep(this.#world, 1)
        log.leave(member)
      },
    }
  }

  async *tail(topic: string, from: 'earliest' | 'latest', signal: AbortSignal): AsyncIterable<readonly Delivery[]> {
    const { messages } = this.#world.log
    for (let read = from === 'earliest' ? 0 : messages.length; !signal.aborted; await sleep(this.#world, 20, signal)) {
      const deliveries = messages.slice(read).filter((delivery) => delivery.topic === topic)
      read = messages.length
      if (deliveries.length > 0) yield deliveries
    }
  }

  async topics(): Promise<string[]> {
    return this.#world.log.topics
  }

  async lag(group: string, topics: readonly string[]): Promise<number> {
    return this.#world.log.lag(group, topics)
  }

  async close(): Promise<void> {}

  /** The process has died: what it had not acknowledged goes to the next one. */
  disconnect(): void {
    for (const member of this.#members) this.#world.log.leave(member)
  }

  #deliver({ group, onBatch }: SubscribeOptions, cursor: Cursor, signal: AbortSignal, done: () => void): void {
    const { scheduler, journal, options } = this.#world
    const end = options.strategy.batches ? cursor.messages.length : cursor.offset + 1
    const deliveries = cursor.messages.slice(cursor.offset, end)
    const first = deliveries[0] as Delivery
    const task: DeliveryTask = {
      id: mix(journal.causeOf(first), group),
      kind: 'delivery',
      label: `${group}: ${describeMessage(first)}`,
      process: this.#process,
      consumer: group,
      deliveries,
    }
    scheduler.tasks.start(task, async () => {
      try {
        await onBatch(deliveries, signal)
        if (task.fault === 'lost-ack') journal.fault(group, `its acknowledgement of ${describeMessage(first)} is lost`)
        else if (task.fault === 'duplicate') {
          journal.fault(group, `the broker starts again from ${describeMessage(cursor.messages[0] as Delivery)}`)
          cursor.offset = 0
        } else cursor.offset = end
      } catch {
        await sleep(this.#world, backoffMs(1), signal)
      }
      done()
    })
  }
}
