export { type Broker, type Delivery, type Message, type Receipt, SendError } from './brokers/broker.js'
export type {
  Consumer,
  ConsumerOptions,
  Handler,
  HandlerContext,
  PublishOptions,
  ReceivedEvent,
} from './contract/client.js'
export { ContractViolationError, EventsealError } from './contract/errors.js'
export type { AnyEventType, DataOf, EventType } from './contract/event-type.js'
export type { Parked, ParkedEvent, ParkedMessage, ParkedSelection } from './operations/parked.js'
export type { ConsumerStatus, OutboxStatus, ServiceStatus } from './operations/status.js'
export type { RelayOptions } from './outbox/relay.js'
export type { Logger } from './runtime/logger.js'
export { type Counter, counter } from './saga/countermeasures/counter.js'
export { type TwoVersions, twoVersions } from './saga/countermeasures/two-versions.js'
export { type Versioned, versioned } from './saga/countermeasures/versioned.js'
export { defineSaga, type Saga, type SagaDefinition } from './saga/definition/define-saga.js'
export { Refusal } from './saga/definition/refusal.js'
export type { Failure, Outcome, SagaData, StepContext } from './saga/definition/steps.js'
export { SagaLockedError } from './saga/engine/locks.js'
export type { CommandContext, CommandHandler, Participant, ParticipantOptions } from './saga/messages/participant.js'
export type { SagaCounts, SagaDetails, SagaFilter, SagaOperations, SagaSummary } from './saga/operations.js'
export type { SagaClient } from './saga/orchestrator.js'
export type { CleanUpOptions } from './service/clean-up.js'
export { createService } from './service/create-service.js'
export type { ServiceOptions } from './service/options.js'
export type { Health, Outgoing, Service } from './service/service.js'
export type { Store } from './stores/store.js'
