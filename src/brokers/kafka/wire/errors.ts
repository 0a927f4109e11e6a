/// <reference path="./untyped.d.ts" />
import protocolErrors from 'kafkajs/src/protocol/error.js'
import { EventsealError } from '../../../contract/errors.js'

const REMEDIES: Readonly<Record<string, string>> = {
  TOPIC_AUTHORIZATION_FAILED: 'this user has no right to it. Grant Describe, and Write to publish or Read to consume',
  GROUP_AUTHORIZATION_FAILED: 'this user has no right to it. Grant Read on the group',
  UNKNOWN_TOPIC_OR_PARTITION: 'it does not exist. Create it, or turn on auto.create.topics.enable',
  INVALID_SESSION_TIMEOUT: "sessionTimeoutMs must lie within the broker's group.min and group.max.session.timeout.ms",
  INCONSISTENT_GROUP_PROTOCOL: 'a client other than eventseal is in it. Stop that one, or rename the consumer',
  MESSAGE_TOO_LARGE: "a message is larger than the topic's max.message.bytes. Raise that, or lower maxMessageBytes",
}

/** Kafka answered with an error code. */
export class KafkaRefusal extends EventsealError {
  /** The code's name in the protocol. */
  readonly type: string
  readonly retriable: boolean

  /** @param subject What was refused, such as `topic "orders"`. */
  constructor(errorCode: number, subject: string) {
    const { type, retriable, message } = protocolErrors.createErrorFromCode(errorCode)
    super('BROKER_REFUSED', `Kafka refused ${subject} (${type}): ${REMEDIES[type] ?? message}.`)
    this.type = type
    this.retriable = retriable
  }
}

export function throwIfRefused(errorCode: number, subject: string): void {
  if (errorCode !== 0) throw new KafkaRefusal(errorCode, subject)
}

export function isRefusal(error: unknown, ...types: string[]): boolean {
  return error instanceof KafkaRefusal && types.includes(error.type)
}
