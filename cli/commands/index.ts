import type { Command } from '../command.js'
import { generate } from './generate.js'

/** In the order that help lists them. */
export const commands: readonly Command[] = [generate]
