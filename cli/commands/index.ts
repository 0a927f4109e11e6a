import type { Command } from '../command.js'
import { generate } from './generate.js'
import { init } from './init.js'
import { migrate } from './migrate.js'
import { parked } from './parked.js'
import { relay } from './relay.js'
import { status } from './status.js'
import { tail } from './tail.js'

/** In the order that help lists them. */
export const commands: readonly Command[] = [init, generate, status, parked, tail, relay, migrate]
