import { nameOf, type TopicPartition } from '../wire/replies.js'

/** What a member tells the group's leader. */
export interface Claim {
  /** How many partitions each of its topics has, as far as it knows. */
  readonly topics: readonly (readonly [topic: string, partitions: number])[]
  /** The names of the partitions that it reads, or has a batch of. */
  readonly owned: readonly string[]
}

/**
 * Shares each topic evenly among the members that want it, moving as few partitions as it can. A partition that must
 * move goes to nobody for now: its owner finishes the batch in hand and joins again, and only then is it handed on.
 */
export function assign(claims: ReadonlyMap<string, Claim>): Map<string, TopicPartition[]> {
  const members = [...claims].map(([id, { topics, owned }]) => ({
    id,
    topics: new Map(topics),
    owned: new Set(owned),
    load: 0,
    given: [] as TopicPartition[],
  }))
  members.sort((a, b) => (a.id < b.id ? -1 : 1))
  for (const topic of [...new Set(members.flatMap(({ topics }) => [...topics.keys()]))].sort()) {
    // The least loaded come first, and get what does not divide evenly. That order does not depend on who owns what.
    const takers = members.filter(({ topics }) => topics.has(topic)).sort((a, b) => a.load - b.load)
    const count = Math.max(...takers.map(({ topics }) => topics.get(topic) ?? 0))
    const unplaced = new Set(Array.from({ length: count }, (_, partition) => ({ topic, partition })))
    const shares = takers.map((member, rank) => {
      const room = Math.floor(count / takers.length) + (rank < count % takers.length ? 1 : 0)
      const kept = [...unplaced].filter((each) => member.owned.has(nameOf(each))).slice(0, room)
      for (const each of kept) unplaced.delete(each)
      member.given.push(...kept)
      member.load += room
      return { member, room: room - kept.length }
    })
    const free = [...unplaced].filter((each) => !members.some(({ owned }) => owned.has(nameOf(each))))
    for (const { member, room } of shares) member.given.push(...free.splice(0, room))
  }
  return new Map(members.map(({ id, given }) => [id, given]))
}
