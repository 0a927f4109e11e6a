import kafkajs from 'kafkajs'
import type { Cluster } from '../cluster.js'
import { KafkaRefusal, throwIfRefused } from '../wire/errors.js'
import { byTopic, type Endpoint, nameOf, partitionsOf, type Replies, type TopicPartition } from '../wire/replies.js'
import { assign, type Claim } from './assign.js'

const { MemberAssignment, MemberMetadata } = kafkajs.AssignerProtocol

/** Members that name different protocols cannot share a group, so a change to `Claim` must keep old ones readable. */
const PROTOCOL = 'eventseal-cooperative'
const MEMBER_ID_REQUIRED = 79
const UNKNOWN_MEMBER_ID = 25

function encodeClaim(claim: Claim): Buffer {
  const topics = claim.topics.map(([topic]) => topic)
  return MemberMetadata.encode({ version: 0, topics, userData: Buffer.from(JSON.stringify(claim)) })
}

function assignments(members: Replies['JoinGroup']['members']): object[] {
  const claimIn = (metadata: Buffer): Claim => JSON.parse(String(MemberMetadata.decode(metadata)?.userData))
  const shares = assign(new Map(members.map(({ memberId, memberMetadata }) => [memberId, claimIn(memberMetadata)])))
  return Array.from(shares, ([memberId, share]) => {
    const topics = byTopic(share).map(({ topic, partitions }) => [topic, partitions.map(({ partition }) => partition)])
    const assignment = Object.fromEntries(topics)
    return {
      memberId,
      memberAssignment: MemberAssignment.encode({ version: 0, assignment, userData: Buffer.alloc(0) }),
    }
  })
}

/** One member's requests to its group's coordinator. Make one at a time. */
export class Membership {
  readonly #cluster: Cluster
  readonly #group: string
  readonly #sessionTimeoutMs: number
  #coordinator: Endpoint | undefined
  #memberId = ''
  #generation = -1

  constructor(cluster: Cluster, group: string, sessionTimeoutMs: number) {
    this.#cluster = cluster
    this.#group = group
    this.#sessionTimeoutMs = sessionTimeoutMs
  }

  /** Takes part in a rebalance, and gives this member's partitions. */
  async join(claim: Claim): Promise<TopicPartition[]> {
    // Members join again without waiting for their batches, so only a dead one takes as long as its session.
    const rebalanceTimeout = 2 * this.#sessionTimeoutMs
    const waitMs = rebalanceTimeout + this.#sessionTimeoutMs
    const groupProtocols = [{ name: PROTOCOL, metadata: encodeClaim(claim) }]
    const fields = {
      sessionTimeout: this.#sessionTimeoutMs,
      rebalanceTimeout,
      protocolType: 'consumer',
      groupProtocols,
    }
    const joined = await this.#call('JoinGroup', fields, waitMs)
    if (joined.errorCode === MEMBER_ID_REQUIRED) {
      this.#memberId = joined.memberId
      return this.join(claim)
    }
    this.#check(joined)
    this.#memberId = joined.memberId
    this.#generation = joined.generationId
    const groupAssignment = joined.leaderId === joined.memberId ? assignments(joined.members) : []
    const synced = await this.#call('SyncGroup', { generationId: this.#generation, groupAssignment }, waitMs)
    this.#check(synced)
    return Object.entries(MemberAssignment.decode(synced.memberAssignment)?.assignment ?? {}).flatMap(
      ([topic, partitions]) => partitions.map((partition) => ({ topic, partition })),
    )
  }

  async heartbeat(): Promise<void> {
    this.#check(await this.#call('Heartbeat', {}))
  }

  /** Stores the offsets, and gives the refusals by the partitions' names. */
  async commit(offsets: readonly (TopicPartition & { offset: number })[]): Promise<Map<string, KafkaRefusal>> {
    if (offsets.length === 0) return new Map()
    const answers = partitionsOf(await this.#call('OffsetCommit', { topics: byTopic(offsets) }))
    return new Map(
      answers
        .filter(({ errorCode }) => errorCode !== 0)
        .map((each) => [
          nameOf(each),
          new KafkaRefusal(each.errorCode, `the offset of "${this.#group}" in ${nameOf(each)}`),
        ]),
    )
  }

  async leave(): Promise<void> {
    if (this.#memberId) await this.#call('LeaveGroup', {})
  }

  #check({ errorCode }: { errorCode: number }): void {
    if (errorCode === UNKNOWN_MEMBER_ID) this.#memberId = ''
    if (errorCode !== 0) this.#coordinator = undefined
    throwIfRefused(errorCode, `the group "${this.#group}"`)
  }

  /** By default it gives up early enough to find a new coordinator within the session. */
  async #call<Api extends keyof Replies>(
    api: Api,
    fields: object,
    timeoutMs = this.#sessionTimeoutMs / 2,
  ): Promise<Replies[Api]> {
    this.#coordinator ??= await this.#cluster.coordinator(this.#group)
    const identity = { groupId: this.#group, memberId: this.#memberId, groupGenerationId: this.#generation }
    try {
      return await this.#cluster.connection(this.#coordinator, 'group').call(api, { ...identity, ...fields }, timeoutMs)
    } catch (error) {
      this.#coordinator = undefined
      throw error
    }
  }
}
