export type * from './contract/client.js'
export * from './contract/clients.js'
export type { Definitions } from './contract/definitions.js'
export * from './contract/event-type.js'
