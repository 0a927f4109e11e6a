export type * from './contract/client.js'
export * from './contract/event-type.js'
