/** The names of everything that the broker keeps in Redis. */
export class Keys {
  readonly #prefix: string
  /** A hash of each topic's number of shards. */
  readonly topics: string

  constructor(prefix: string) {
    this.#prefix = prefix
    this.topics = `${prefix}topics`
  }

  /** Also the channel that announces new entries. */
  stream(topic: string, shard: number): string {
    return `${this.#prefix}stream:${topic}:${shard}`
  }

  streams(topic: string, shards: number): string[] {
    return Array.from({ length: shards }, (_, shard) => this.stream(topic, shard))
  }

  /** A hash of how much of one outbox is here. */
  receipt(id: string): string {
    return `${this.#prefix}receipt:${id}`
  }

  /** A sorted set of the group's live members, scored by when each expires. */
  members(topic: string, group: string): string {
    return `${this.#prefix}members:${topic}:${encodeURIComponent(group)}`
  }

  /** A hash of each shard's owner. */
  owners(topic: string, group: string): string {
    return `${this.#prefix}owners:${topic}:${encodeURIComponent(group)}`
  }
}
