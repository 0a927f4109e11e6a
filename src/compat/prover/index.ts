export { type Break, findBreaks, type Undecided } from './breaks.js'
export { type Inhabitant, inhabitant } from './inhabitant.js'
export { sample } from './sample.js'
export { type SubschemaOptions, type SubschemaResult, subschema } from './subschema.js'
