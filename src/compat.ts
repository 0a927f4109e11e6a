export { type SubschemaOptions, type SubschemaResult, subschema } from './compat/prover/subschema.js'
export type { Json, JsonSchema } from './contract/json.js'
export type { Dialect } from './schema/dialect.js'
