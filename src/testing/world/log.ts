import type { Delivery, Message, SubscribeOptions } from '../../brokers/broker.js'

/** A group's place in one partition. */
export interface Cursor {
  readonly messages: readonly Delivery[]
  /** How many of them the group has acknowledged. */
  offset: number
  /** The member that has a batch in hand. */
  owner?: Member
}

export interface Member {
  readonly options: SubscribeOptions
  /** Takes the partition, and delivers what the group has not acknowledged. */
  read(cursor: Cursor): void
}

interface Partition {
  readonly number: number
  readonly messages: Delivery[]
  readonly cursors: Map<string, Cursor>
}

/**
 * The messages of the kit's broker. Each key has a partition of its own, and so has each message with no key: a broker
 * promises no more order than that, so no test can come to rely on more.
 */
export class Log {
  /** In the order in which they were stored. */
  readonly messages: Delivery[] = []
  readonly #topics = new Map<string, Map<string | number, Partition>>()
  readonly #members = new Set<Member>()

  get topics(): string[] {
    return [...this.#topics.keys()]
  }

  get topicCount(): number {
    return this.#topics.size
  }

  append(messages: readonly Message[], timestamp: number): void {
    for (const { topic, key, value, headers } of messages) {
      const partitions = this.#topics.get(topic) ?? new Map<string | number, Partition>()
      const name = key ?? partitions.size
      const partition: Partition = partitions.get(name) ?? { number: partitions.size, messages: [], cursors: new Map() }
      this.#topics.set(topic, partitions.set(name, partition))
      const offset = String(partition.messages.length)
      const delivery = { topic, partition: partition.number, offset, timestamp, key, value, headers }
      partition.messages.push(delivery)
      this.messages.push(delivery)
      for (const member of this.#members) if (member.options.topics.includes(topic)) this.#offer(member, partition)
    }
  }

  join(member: Member): void {
    this.#members.add(member)
    for (const partition of this.#partitionsOf(member.options.topics)) this.#offer(member, partition)
  }

  leave(member: Member): void {
    this.#members.delete(member)
    for (const cursor of this.#cursorsOf(member.options)) if (cursor.owner === member) cursor.owner = undefined
  }

  /** Moves every group back to the start. Call it while no batch is in hand. */
  rewind(): void {
    for (const member of this.#members) {
      for (const cursor of this.#cursorsOf(member.options)) cursor.offset = 0
      this.join(member)
    }
  }

  lag(group: string, topics: readonly string[]): number {
    return this.#partitionsOf(topics).reduce(
      (sum, { messages, cursors }) => sum + messages.length - (cursors.get(group)?.offset ?? 0),
      0,
    )
  }

  #offer(member: Member, { messages, cursors }: Partition): void {
    const cursor = cursors.get(member.options.group) ?? { messages, offset: 0 }
    cursors.set(member.options.group, cursor)
    if (!cursor.owner && cursor.offset < messages.length) member.read(cursor)
  }

  #partitionsOf(topics: readonly string[]): Partition[] {
    return topics.flatMap((topic) => [...(this.#topics.get(topic)?.values() ?? [])])
  }

  #cursorsOf({ group, topics }: SubscribeOptions): Cursor[] {
    return this.#partitionsOf(topics).flatMap(({ cursors }) => cursors.get(group) ?? [])
  }
}
