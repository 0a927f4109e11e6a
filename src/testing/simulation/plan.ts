import type { Move, Strategy, Turn } from '../world/strategy.js'
import type { Fault } from '../world/tasks.js'

interface TurnChoice {
  readonly id: number
  /** Which of the turns on offer with this id, counting from the oldest. */
  readonly twin: number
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

function twinsOf(id: number, turns: readonly Turn[]): Turn[] {
  return turns.filter((turn) => turn.id === id)
}

function moveFor({ id, twin, fault }: TurnChoice, turns: readonly Turn[]): Move | undefined {
  const twins = twinsOf(id, turns)
  const turn = twins[twin] ?? twins[0]
  return turn && { turn, fault: turn.faults.find((each) => each === fault) }
}

/** The choices without those that `isDropped` picks, and without all that those led to. */
export function prune(choices: readonly Choice[], isDropped: (choice: Choice, index: number) => boolean): Choice[] {
  const dropped = new Set<number>()
  return choices.filter((choice, index) => {
    if (isDropped(choice, index) || ('id' in choice && dropped.has(choice.readyAt - 1))) dropped.add(index)
    return !dropped.has(index)
  })
}

/** Makes the plan's first choice that is on offer, and takes the oldest turn when none is. */
export function follow({ batches, omitted, choices }: Plan): Strategy {
  const left = new Set(choices)
  return {
    batches,
    omits: (request) => omitted.has(request),
    choose(turns): Move {
      for (const choice of left) {
        const move = 'delay' in choice ? choice : moveFor(choice, turns)
        if (!move) continue
        left.delete(choice)
        return move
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
        if ('delay' in move) choices.push({ delay: move.delay })
        else {
          const { turn, fault } = move
          choices.push({
            id: turn.id,
            twin: twinsOf(turn.id, turns).indexOf(turn),
            fault,
            readyAt: readyAt.get(turn) ?? 0,
          })
        }
        return move
      },
    },
  }
}
