import type { Json } from '../../contract/json.js'
import type { Mode, Place } from '../../schema/model.js'

/** Forward: old consumers refuse what a new producer writes. Backward: new consumers refuse an old event. */
export type Direction = 'forward' | 'backward'

/** One difference between two revisions of an event. With no `breaks`, and no `fails`, it is harmless. */
export interface Change {
  readonly rule: string
  readonly pointer: string
  /** Equal for two changes that a person would call the same, whichever revision they were found against. */
  readonly identity: string
  /** What happened, as a sentence that follows the event's name. */
  readonly what: string
  /** What it changed to. An accepted break covers no other outcome. */
  readonly outcome?: unknown
  readonly breaks: Partial<Record<Direction, { readonly witness?: Json }>>
  /** Fails in every mode, or in the mode that allows no removal, whichever direction it breaks. */
  readonly fails?: 'always' | 'additive'
  /** Who breaks, where the direction does not say it. */
  readonly victims?: string
  /** The way out, where there is a better one than a new event. */
  readonly fix?: string
  place(): Place
}

const DIRECTIONS: Record<Mode, readonly Direction[]> = {
  additive: ['forward', 'backward'],
  full: ['forward', 'backward'],
  forward: ['forward'],
  backward: ['backward'],
}

/** The directions that the change breaks and the mode promises. */
export function brokenDirections(change: Change, mode: Mode): Direction[] {
  return DIRECTIONS[mode].filter((direction) => change.breaks[direction])
}

export function failsIn(change: Change, mode: Mode): boolean {
  return change.fails === 'always' || change.fails === mode || brokenDirections(change, mode).length > 0
}
