import { createHash } from 'node:crypto'
import type { CommandType, None } from '../../contract/event-type.js'
import { checkName, checkSettings, invalidOption } from '../../support/settings.js'
import { diagram } from './diagram.js'
import type {
  Action,
  Compensation,
  Confirmed,
  Ending,
  Local,
  LockOptions,
  Outcome,
  Plan,
  RefusalsOf,
  Remote,
  ResultOf,
  SagaData,
  Step,
  StepContext,
  Unconfirmed,
  Work,
} from './steps.js'

/** The last thing that a definition was given. */
type Phase = Step['kind'] | 'end'

type Unused<Name extends string, Results> = Name extends keyof Results ? `There is already a step named ${Name}` : Name

type Flat<Fields> = { readonly [Name in keyof Fields]: Fields[Name] } & {}

/** A step is in doubt only if it can time out, which a command always can. */
type Undone<Result, Command extends CommandType, Timeout> =
  Confirmed<ResultOf<Result, Command>> | ([Command | Timeout] extends [never] ? never : Unconfirmed)

interface FinalOptions {
  /** How long to wait for a reply before asking again, by default five minutes. For a local step, the limit of one try. */
  readonly timeoutMs?: number
  readonly compensate?: 'The pivot and the steps after it are never undone, so they take no compensation'
}

/** A finished definition, as `service.saga` takes it. */
export interface SagaDefinition<Input = never, Tx = never, Results = unknown, Refusals = unknown> {
  readonly name: string
  readonly version: number
  /** The steps, compensations and endings as a Mermaid flowchart. */
  toMermaid(): string
  readonly '~plan': Plan
  /** Carries the types. Absent at run time. */
  readonly '~types'?: (input: Input, tx: Tx) => [Results, Refusals]
}

/** A definition that can be added to. Each method gives a new one. */
export interface Saga<Input, Tx, Results = None, Refusals = never, Last extends Phase = 'compensatable'>
  extends SagaDefinition<Input, Tx, Results, Refusals> {
  /** Holds a semantic lock on each of these entities, such as `trip:18`, from the saga's start to its ending. */
  lock(
    entities: (input: Input) => string | readonly string[],
    options?: LockOptions,
  ): Saga<Input, Tx, Results, Refusals, Last>

  /** A step that is undone if a later one, up to the pivot, does not succeed. */
  step<
    Name extends string,
    Result = never,
    Command extends CommandType = never,
    Undo extends CommandType = never,
    Timeout extends number = never,
  >(
    name: Last extends 'compensatable'
      ? Unused<Name, Results>
      : 'Compensatable steps come first. After the pivot, use .retriable()',
    step: Action<SagaData<Input, Results>, Tx, Result, Command> & {
      /** Past this the saga is compensated, this step included. For a command, the default is five minutes. */
      readonly timeoutMs?: Timeout
      /** How often a step that throws is tried before the saga is compensated. Default 8. */
      readonly maxAttempts?: number
      readonly compensate?: Compensation<SagaData<Input, Results> & NoInfer<Undone<Result, Command, Timeout>>, Tx, Undo>
      /** If the step succeeded, this runs in the transaction that ends the saga, whichever way it ends. */
      readonly onEnd?: (
        context: StepContext<Input, Results, Tx> & NoInfer<Confirmed<ResultOf<Result, Command>>> & { ending: Ending },
      ) => unknown
    },
  ): Saga<
    Input,
    Tx,
    Flat<Results & Record<Name, ResultOf<Result, Command>>>,
    Refusals | RefusalsOf<Name, Command>,
    Last
  >

  /** The step that decides. If it is refused the saga is compensated; after any other trouble it is tried again. */
  pivot<Name extends string, Result = never, Command extends CommandType = never>(
    name: Last extends 'compensatable'
      ? Unused<Name, Results>
      : 'A saga has at most one pivot, which comes before its retriable steps',
    step: Action<SagaData<Input, Results>, Tx, Result, Command> & FinalOptions,
  ): Saga<
    Input,
    Tx,
    Flat<Results & Record<Name, ResultOf<Result, Command>>>,
    Refusals | RefusalsOf<Name, Command>,
    'pivot'
  >

  /** A step that is tried until it succeeds, even if it is refused. */
  retriable<Name extends string, Result = never, Command extends CommandType = never>(
    name: Last extends 'end' ? 'No step can follow .onEnd()' : Unused<Name, Results>,
    step: Action<SagaData<Input, Results>, Tx, Result, Command> & FinalOptions,
  ): Saga<Input, Tx, Flat<Results & Record<Name, ResultOf<Result, Command>>>, Refusals, 'retriable'>

  /** Runs in the transaction that ends the saga, whichever way it ends. If it throws, it is tried again. */
  onEnd(
    run: Last extends 'end'
      ? 'A saga has one .onEnd()'
      : (
          context: Omit<SagaData<Input>, 'results'> & Work<Tx> & { readonly outcome: Outcome<Results, Refusals> },
        ) => unknown,
  ): Saga<Input, Tx, Results, Refusals, 'end'>
}

type Written = Partial<Remote> & {
  run?: Local
  compensate?: Local | Remote
  onEnd?: Local
  timeoutMs?: number
  maxAttempts?: number
}

const ANY_STEP = { run: undefined, send: undefined, data: undefined, options: undefined, timeoutMs: 1 }
const COMPENSATABLE_STEP = { ...ANY_STEP, maxAttempts: 1, compensate: undefined, onEnd: undefined }

function checkAction(what: string, action: Local | Partial<Remote>): Local | Remote {
  if (typeof action === 'function') return action
  if (typeof action?.data !== 'function' || !action.send?.payload) {
    throw invalidOption(`${what} needs a function to run, or a command to send and a function that gives its data`)
  }
  if (!action.send.replies?.length) {
    throw invalidOption(`${what} sends ${action.send.name}, which has no reply. Give its operation one in the contract`)
  }
  return action as Remote
}

function withStep(plan: Plan, kind: Step['kind'], name: string, written: Written): Plan {
  checkName('step', name)
  const what = `The step ${name} of ${plan.name}`
  const last = plan.steps.at(-1)?.kind ?? 'compensatable'
  if (plan.onEnd || (kind !== 'retriable' && last !== 'compensatable')) {
    throw invalidOption(`${what} is out of order: compensatable steps, at most one pivot, retriable steps, then onEnd`)
  }
  if (plan.steps.some((step) => step.name === name) || name === '__proto__') {
    throw invalidOption(`${what} needs a name of its own`)
  }
  checkSettings(what, written, kind === 'compensatable' ? COMPENSATABLE_STEP : ANY_STEP)
  const { run, send, compensate, onEnd, timeoutMs, maxAttempts } = written
  if (run && send) throw invalidOption(`${what} takes run or send, not both`)
  const action = checkAction(what, run ?? written)
  const compensation = compensate && checkAction(`The compensation of ${name} in ${plan.name}`, compensate)
  return { ...plan, steps: [...plan.steps, { name, kind, action, compensation, onEnd, timeoutMs, maxAttempts }] }
}

function build(plan: Plan): unknown {
  const adding = (kind: Step['kind']) => (name: string, step: Written) => build(withStep(plan, kind, name, step))
  return {
    name: plan.name,
    version: plan.version,
    '~plan': plan,
    toMermaid: () => diagram(plan),
    lock(entities: Plan['locks'][number]['entities'], options: LockOptions = {}) {
      const { whenLocked = 'wait' } = options
      checkSettings(`The lock of ${plan.name}`, options, { whenLocked: undefined })
      if (typeof entities !== 'function' || !['wait', 'reject'].includes(whenLocked)) {
        throw invalidOption(`The lock of ${plan.name} takes a function of the input, and whenLocked: wait or reject`)
      }
      return build({ ...plan, locks: [...plan.locks, { entities, whenLocked }] })
    },
    step: adding('compensatable'),
    pivot: adding('pivot'),
    retriable: adding('retriable'),
    onEnd(onEnd: Local) {
      if (plan.onEnd || typeof onEnd !== 'function') throw invalidOption(`${plan.name} takes one onEnd, a function`)
      return build({ ...plan, onEnd })
    },
  }
}

/**
 * Begins a saga's definition. `Input` is what it is started with, and `Tx` the transaction of the store that runs it.
 * Raise `version`, by default 1, when sagas that are under way must not run on the new code.
 */
export function defineSaga<Input, Tx = unknown>(name: string, options: { version?: number } = {}): Saga<Input, Tx> {
  checkName('saga', name)
  checkSettings(`The saga ${name}`, options, { version: 1 })
  return build({ name, version: options.version ?? 1, steps: [], locks: [], onEnd: undefined }) as Saga<Input, Tx>
}

/** Names what a saga needs of the code that resumes it. It covers the steps, in case they change and the version does not. */
export function definitionId({ name, version, steps }: Plan): string {
  const sent = (action: Local | Remote | undefined): string => (typeof action === 'object' ? action.send.type : '')
  const shape = steps.map((step) => [step.name, step.kind, sent(step.action), sent(step.compensation)])
  return `${name}/${version}/${createHash('sha256').update(JSON.stringify(shape)).digest('hex').slice(0, 12)}`
}

/** The commands that a saga can send. */
export function commandsOf({ steps }: Plan): CommandType[] {
  return steps
    .flatMap(({ action, compensation }) => [action, compensation])
    .flatMap((action) => (typeof action === 'object' ? action.send : []))
}
