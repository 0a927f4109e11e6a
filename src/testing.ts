export { createKit, type KitOptions } from './testing/create-kit.js'
export type {
  AppliedEvent,
  Kit,
  Overrides,
  ParkedPayload,
  RequestOptions,
  ServiceDefinition,
  StoreServiceDefinition,
  TestService,
} from './testing/kit.js'
export { sample } from './testing/sample.js'
export type { FaultOptions } from './testing/simulation/explore.js'
export { SimulationError } from './testing/simulation/failure.js'
export type { Scenario, Simulation } from './testing/simulation/run.js'
export { type SimulateOptions, type SimulationResult, simulate } from './testing/simulation/simulate.js'
export type { Step } from './testing/timeline/steps.js'
