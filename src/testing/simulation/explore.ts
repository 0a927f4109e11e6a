import { Chance } from '../chance.js'
import type { Move, Strategy, Turn } from '../world/strategy.js'
import type { Fault } from '../world/tasks.js'

/** What may go wrong in a schedule. All are on by default. */
export interface FaultOptions {
  /** A process dies before or after a commit, or after a send, and restarts. */
  crashes?: boolean
  /** A consumer gets a key's events again from the first. */
  duplicates?: boolean
  /** The broker's answer to a send, a consumer's offset, or the answer to a handler's or saga's commit is lost. */
  lostAcks?: boolean
  /** All work is held up until a timer fires, such as a saga's timeout, or a local step runs into its own. */
  timeouts?: boolean
}

type Kind = Fault | 'delay'

/** The inbox absorbs a repeated event before any user's code sees it, so repeats get the smaller shares. */
const KINDS: readonly { kind: Kind; option: keyof FaultOptions; share: number }[] = [
  { kind: 'crash-before', option: 'crashes', share: 4 },
  { kind: 'crash-after', option: 'crashes', share: 2 },
  { kind: 'delay', option: 'timeouts', share: 4 },
  { kind: 'slow', option: 'timeouts', share: 2 },
  { kind: 'lost-ack', option: 'lostAcks', share: 1 },
  { kind: 'lost-commit', option: 'lostAcks', share: 1 },
  { kind: 'duplicate', option: 'duplicates', share: 1 },
]

/** More faults in one schedule find little that these do not, and could use up a correct handler's attempts. */
const FAULT_COUNTS = [0, 0, 1, 1, 1, 2, 2, 3, 4]

/** Few of a service's transactions wait for an outside system, so it stays slow for several. */
const SLOW_TURNS = 6

/** Most turns are the runtime's own, so half the crashes wait for a transaction of a handler or a request. */
const TARGETS = [undefined, undefined, 'delivery', 'request'] as const

/** What the schedules of one scenario have in common. */
export interface Space {
  readonly faults: FaultOptions
  /** How many turns the scenario takes when nothing goes wrong. */
  readonly turns: number
  /** Narrows the faults to these kinds. */
  readonly only?: readonly Kind[]
}

type Order = (turns: readonly Turn[]) => Turn

/** Each turn keeps a random priority, so one that draws a low one waits for long: a delayed delivery. */
function byPriority(chance: Chance, weightOf: (turn: Turn) => number = () => 1): Order {
  const priorities = new Map<Turn, number>()
  const priorityOf = (turn: Turn): number => {
    const priority = priorities.get(turn) ?? chance.fraction() * weightOf(turn)
    priorities.set(turn, priority)
    return priority
  }
  return (turns) => turns.reduce((best, turn) => (priorityOf(turn) > priorityOf(best) ? turn : best))
}

/** Some services are far slower than others. */
function bySpeed(chance: Chance): Order {
  const speeds = new Map<string | undefined, number>()
  return byPriority(chance, ({ process }) => {
    const speed = speeds.get(process?.service) ?? chance.fraction() ** 3
    speeds.set(process?.service, speed)
    return speed
  })
}

/** Mostly follows the newest work, so that one chain of events runs to its end while another stands half done. */
function inBursts(chance: Chance): Order {
  const switchRate = chance.pick([0.1, 0.3])
  let isFirst = true
  return (turns) => {
    const switches = isFirst || chance.fraction() < switchRate
    isFirst = false
    return switches ? chance.pick(turns) : (turns.at(-1) as Turn)
  }
}

function evenly(chance: Chance): Order {
  return (turns) => chance.pick(turns)
}

/** A fault strikes the first turn that it can, from its own on. */
interface Planned {
  readonly kind: Kind
  readonly from: number
  readonly target?: Turn['kind']
}

function planFaults(chance: Chance, { faults, turns, only }: Space): Planned[] {
  const allowed = KINDS.filter(({ kind, option }) => faults[option] !== false && only?.includes(kind) !== false)
  const kinds = allowed.flatMap(({ kind, share }) => Array<Kind>(share).fill(kind))
  if (kinds.length === 0) return []
  // Spread evenly over the scenario's length, and a little past it, since faults make it longer.
  const planned = Array.from({ length: chance.pick(FAULT_COUNTS) }, (_, index) => ({
    kind: chance.pick(kinds),
    from: Math.floor(chance.fraction() * turns * (1 + index / 4)),
    target: chance.pick(TARGETS),
  }))
  return planned.flatMap((fault): Planned[] => {
    if (fault.kind === 'slow') return Array(SLOW_TURNS).fill({ ...fault, target: undefined })
    if (!fault.kind.startsWith('crash')) return [{ ...fault, target: undefined }]
    // Requests mostly come early.
    return [fault.target === 'request' ? { ...fault, from: Math.floor(fault.from * chance.fraction() ** 2) } : fault]
  })
}

/** The choices of one schedule: its own way of ordering turns, and its own faults. */
export function explore(seed: number, space: Space, omitted: ReadonlySet<number> = new Set()): Strategy {
  const chance = new Chance(seed, 'schedule')
  const order = chance.pick([byPriority, byPriority, bySpeed, inBursts, inBursts, evenly])(chance)
  const faults = planFaults(chance, space)
  let taken = 0

  return {
    batches: chance.fraction() < 0.3,
    omits: (request) => omitted.has(request),
    choose(turns): Move {
      const turn = order(turns)
      const index = faults.findIndex(
        ({ kind, from, target = turn.kind }) =>
          from <= taken && target === turn.kind && (kind === 'delay' || turn.faults.includes(kind)),
      )
      const fault = index < 0 ? undefined : faults.splice(index, 1)[0]?.kind
      if (fault === 'delay') return { delay: chance.pick(['first', 'last']) }
      taken++
      return { turn, fault }
    },
  }
}
