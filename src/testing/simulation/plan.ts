import type { Move, Strategy, Turn } from '../world/strategy.js'
import type { Fault } from '../world/tasks.js'

interface TurnChoice {
  readonly id: number
  readonly fault?: Fault
  /** How many choices had been made when the turn was first on offer. */
  readonly readyAt: number
}

export type Choice = TurnChoice | { readonly delay: 'first' | 'last' }

/** A schedule, written down. Any part of it can be taken out, and what is left is still a schedule. */
export interface Plan {
  readonly batches: boolean
  readonly omitted: ReadonlySet<number>
  readonly choices: readonly Choice[]
}

/** Makes the plan's first choice that is on offer, and takes the oldest turn when none is. */
export function follow({ batches, omitted, choices }: Plan): Strategy {
  const left = new Set(choices)
  return {
    batches,
    omits: (request) => omitted.has(request),
    choose(turns): Move {
      for (const choice of left) {
        const turn = 'id' in choice ? turns.find(({ id }) => id === choice.id) : undefined
        if ('id' in choice && !turn) continue
        left.delete(choice)
        if (!turn) return choice as Move
        return { turn, fault: turn.faults.find((fault) => 'fault' in choice && fault === choice.fault) }
      }
      return { turn: turns[0] as Turn }
    },
  }
}

/** Wraps a strategy, and writes down the plan that makes the same choices. */
export function record(strategy: Strategy): { strategy: Strategy; plan: Plan } {
  const choices: Choice[] = []
  const omitted = new Set<number>()
  const readyAt = new Map<Turn, number>()
  return {
    plan: { batches: strategy.batches, omitted, choices },
    strategy: {
      batches: strategy.batches,
      omits: (request) => strategy.omits(request) && Boolean(omitted.add(request)),
      choose(turns) {
        for (let at = turns.length - 1; at >= 0 && !readyAt.has(turns[at] as Turn); at--)
          readyAt.set(turns[at] as Turn, choices.length)
        const move = strategy.choose(turns)
        choices.push(
          'delay' in move
            ? { delay: move.delay }
            : { id: move.turn.id, fault: move.fault, readyAt: readyAt.get(move.turn) ?? 0 },
        )
        return move
      },
    },
  }
}
