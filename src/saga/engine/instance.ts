import { createHash } from 'node:crypto'
import { EventsealError } from '../../contract/errors.js'
import type { Rows } from '../../stores/rows.js'
import { type SagaRow, sagas } from '../../stores/saga-tables.js'
import type { Environment } from '../../support/environment.js'
import type { Failure, Outcome } from '../definition/steps.js'
import type { Doubt } from '../messages/protocol.js'

/** The command that a saga waits on. */
export interface Call {
  readonly id: string
  readonly command: string
  /** The names of the messages that may answer it. */
  readonly replies: readonly string[]
  readonly refusals: readonly string[]
  /** The command's type and event id, as it was last sent. */
  readonly type: string
  readonly event: string
  readonly deadline: number
  answer?: { readonly name: string; readonly data: unknown }
}

/** A time, what happened, and how many times in a row if that was more than once. */
export type Entry = [at: number, happening: string, times?: number]

export interface Progress {
  /** The step in hand. Past either end of the steps, only the ending is left. */
  index: number
  /** The failures and timeouts of the work in hand. */
  attempts: number
  error?: string
  results: Record<string, unknown>
  /** How many steps, from the first, are known to have succeeded. */
  confirmed: number
  /** The serial of the latest call. */
  calls: number
  call?: Call
  /** The unanswered command of the step that is being compensated. */
  doubt?: Doubt
  failure?: Failure
  /** The last error of the step that the saga gave up on. */
  cause?: string
  /** Kept here so that a saga can be cancelled from a process that lacks its definition. */
  cancellable: boolean
  cancelled?: true
  locks?: string[]
  /** The context of the trace in which the saga was started. */
  trace?: Record<string, string>
  history: Entry[]
}

const MAX_HISTORY = 200

export function digest(...parts: readonly string[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32)
}

export function notFound(id: string): EventsealError {
  return new EventsealError('SAGA_NOT_FOUND', `No saga has the id ${id}. It may not have been started yet`)
}

/** One saga's row, opened. */
export class Instance {
  readonly row: SagaRow
  readonly progress: Progress
  readonly #environment: Environment

  /** A row that has been cleaned up gives an instance with no history. */
  constructor(row: SagaRow, environment: Environment) {
    this.row = row
    this.progress = row.progress
      ? JSON.parse(row.progress)
      : { index: 0, attempts: 0, results: {}, confirmed: 0, calls: 0, cancellable: false, history: [] }
    this.#environment = environment
  }

  static async load(rows: Rows, environment: Environment, id: string, lock?: 'wait'): Promise<Instance | undefined> {
    const [row] = await rows.find(sagas, { where: { id }, lock })
    return row && new Instance(row, environment)
  }

  get hasEnded(): boolean {
    return this.row.definition === null
  }

  /** How the saga ends, once it has no step left. */
  get outcome(): Outcome {
    const { failure, results } = this.progress
    return failure ? { state: 'compensated', failure } : { state: 'completed', results }
  }

  /** Adds to the history. Retries can go on for ever, so repeats are counted, and the middle of a long history goes. */
  note(happening: string): void {
    const { history } = this.progress
    const last = history.at(-1)
    const now = this.#environment.now()
    if (last?.[1] === happening) history[history.length - 1] = [now, happening, (last[2] ?? 1) + 1]
    else if (history.push([now, happening]) > MAX_HISTORY) history.splice(MAX_HISTORY / 2, 1)
    this.#environment.observe?.({ saga: this.row.saga, key: this.row.key, happening })
  }

  dueIn(ms: number): void {
    this.row.due_at = this.#environment.now() + ms
  }

  /** Asks for the saga to be compensated, and says whether it will be, or has been. */
  cancel(): boolean {
    const { row, progress } = this
    if (row.state === 'compensating' || row.state === 'compensated' || progress.cancelled) return true
    if (!progress.cancellable) return false
    progress.cancelled = true
    this.note('asked to cancel')
    this.dueIn(0)
    return true
  }

  toRow(): SagaRow {
    return { ...this.row, progress: JSON.stringify(this.progress) }
  }

  /** The row must be locked. */
  save(rows: Rows): Promise<void> {
    return rows.put(sagas, [this.toRow()])
  }
}
