import type { Command } from '../command.js'
import { accept } from './accept.js'
import { check } from './check.js'
import { docs } from './docs.js'
import { generate } from './generate.js'
import { history } from './history.js'
import { init } from './init.js'
import { lint } from './lint.js'
import { migrate } from './migrate.js'
import { parked } from './parked.js'
import { publish } from './publish.js'
import { relay } from './relay.js'
import { retire } from './retire.js'
import { sagas } from './sagas.js'
import { status } from './status.js'
import { tail } from './tail.js'

/** In the order that help lists them. */
export const commands: readonly Command[] = [
  init,
  generate,
  check,
  publish,
  lint,
  docs,
  history,
  accept,
  retire,
  status,
  parked,
  sagas,
  tail,
  relay,
  migrate,
]
