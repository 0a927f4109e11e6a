import type { Command } from '../command.js'
import { generate } from './generate.js'
import { migrate } from './migrate.js'
import { parked } from './parked.js'
import { relay } from './relay.js'
import { status } from './status.js'

/** In the order that help lists them. */
export const commands: readonly Command[] = [generate, status, parked, relay, migrate]
