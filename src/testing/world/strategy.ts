import type { Fault, Process, Task } from './tasks.js'

/** Work that is ready, and whose place among other work can matter: a request, a transaction or a send. */
export interface Turn {
  readonly id: number
  readonly kind: Task['kind']
  readonly label: string
  readonly faults: readonly Fault[]
  /** None for what comes from the test: the start of a request, or a transaction of its own. */
  readonly process?: Process
  take(fault?: Fault): void
}

/** A turn to take, or a delay of all turns until the first or last timer is due. */
export type Move = { readonly turn: Turn; readonly fault?: Fault } | { readonly delay: 'first' | 'last' }

/** Makes every choice that a real system leaves to chance. */
export interface Strategy {
  /** Whether a consumer gets all the waiting events of a key at once, or one at a time. */
  readonly batches: boolean
  /** Whether the request with this id is left out of the scenario. */
  omits(request: number): boolean
  /** `turns` has the oldest first, and at least one. */
  choose(turns: readonly Turn[]): Move
}

/** First come, first served, and nothing goes wrong. */
export const inOrder: Strategy = {
  batches: false,
  omits: () => false,
  choose: (turns) => ({ turn: turns[0] as Turn }),
}

/** Nothing races: a request starts only when the work that the earlier ones led to is done, or waits. */
export const oneAtATime: Strategy = {
  ...inOrder,
  choose: (turns) => ({ turn: turns.find(({ process }) => process) ?? (turns[0] as Turn) }),
}
