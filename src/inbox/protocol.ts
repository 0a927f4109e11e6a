import type { Delivery } from '../brokers/broker.js'
import type { ConsumerOptions, HandlerContext, ReceivedEvent } from '../contract/client.js'
import type { AnyEventType } from '../contract/event-type.js'

/** How a consumer of commands or replies differs from a consumer of events. */
export interface Protocol {
  /** True for a message that is passed over unread. */
  isForOthers?(delivery: Delivery): boolean
  /** Names a lane for a message that must not wait behind the others of its key. */
  laneOf?(delivery: Delivery, id: string): string | undefined
  /** True for a message that is retried for as long as it fails. */
  neverParks?(delivery: Delivery): boolean
}

export interface ProtocolContext<Tx> extends HandlerContext<Tx> {
  readonly delivery: Delivery
  /** True in the handler that a `RunInstead` gave. */
  readonly isInstead: boolean
}

export type ProtocolHandler<Tx> = (event: ReceivedEvent, context: ProtocolContext<Tx>) => unknown

export type DeclareConsumer<Tx> = (
  name: string,
  options: ConsumerOptions,
  protocol: Protocol,
) => { on(type: AnyEventType, handler: ProtocolHandler<Tx>): unknown }

/** Thrown by a handler to have its writes rolled back, and another handler run in its place, at the cost of no attempt. */
export class RunInstead<Tx> {
  constructor(readonly handler: ProtocolHandler<Tx>) {}
}
