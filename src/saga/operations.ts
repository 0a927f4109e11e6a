import { retryingConflicts } from '../runtime/transaction.js'
import { distinct } from '../stores/distinct.js'
import type { Rows, Where } from '../stores/rows.js'
import { type SagaRow, type SagaState, sagas, UNFINISHED } from '../stores/saga-tables.js'
import type { Store } from '../stores/store.js'
import type { Environment } from '../support/environment.js'
import { invalidOption } from '../support/settings.js'
import type { Failure } from './definition/steps.js'
import { definitionsInUse, strandedAmong, unfinished } from './deployments.js'
import { Instance, notFound } from './engine/instance.js'
import { Locks } from './engine/locks.js'

export interface SagaSummary {
  readonly id: string
  readonly service: string
  readonly saga: string
  readonly key: string
  readonly version: number
  readonly state: SagaState
  /** The step that is being run or compensated. */
  readonly step: string | null
  /** A compensation, or a step from the pivot on, has failed or timed out, and is being tried again. */
  readonly needsAttention: boolean
  /** No running instance of the service has its definition. */
  readonly stranded: boolean
  readonly startedAt: Date
  readonly endedAt: Date | null
}

export type WaitingFor =
  | { readonly kind: 'reply'; readonly command: string; readonly until: Date }
  | { readonly kind: 'locks'; readonly locks: readonly { readonly entity: string; readonly holder: string }[] }
  | { readonly kind: 'retry'; readonly at: Date }

/** After clean-up, a saga has no input, results or history. */
export interface SagaDetails extends SagaSummary {
  readonly input: unknown
  readonly results: Readonly<Record<string, unknown>>
  readonly failure: Failure | null
  /** The latest error of the work in hand, or else of the step that failed. It may quote the saga's data. */
  readonly error: string | null
  /** The failures and timeouts of the work in hand. */
  readonly attempts: number
  readonly waitingFor: WaitingFor | null
  /** Something that happened several times in a row is given once, with the time of the last. */
  readonly history: readonly { readonly at: Date; readonly happening: string; readonly times: number }[]
}

export interface SagaFilter {
  /** By default, every saga that has not ended. */
  readonly state?: SagaState | 'needs-attention' | 'stranded'
  readonly saga?: string
  /** Default 1,000. */
  readonly limit?: number
}

/** What an operator can do with sagas. An unknown id is the error `SAGA_NOT_FOUND`. */
export interface SagaOperations {
  list(filter?: SagaFilter): Promise<SagaSummary[]>
  show(id: string): Promise<SagaDetails>
  /** Tries the work in hand again now, or repeats the command that is awaited. False if there is neither. */
  retry(id: string): Promise<boolean>
  /** Has the saga compensated. False if it is too late: the saga has come to its pivot. */
  cancel(id: string): Promise<boolean>
}

/** A service's unfinished sagas. The last two are also counted among the first three. */
export interface SagaCounts {
  readonly queued: number
  readonly running: number
  readonly compensating: number
  readonly needsAttention: number
  readonly stranded: number
}

const SAGA_FILTERS = [...UNFINISHED, 'completed', 'compensated', 'needs-attention', 'stranded']

export async function sagaCounts(rows: Rows, service: string, now: number): Promise<SagaCounts> {
  const definitions = await definitionsInUse(rows, service)
  const count = async (among: readonly string[], where: Where<SagaRow> = {}): Promise<number> =>
    among.length === 0 ? 0 : rows.count(sagas, { ...unfinished(service, among), ...where })
  return {
    queued: await count(definitions, { state: 'queued' }),
    running: await count(definitions, { state: 'running' }),
    compensating: await count(definitions, { state: 'compensating' }),
    needsAttention: definitions.length === 0 ? 0 : await rows.count(sagas, { service, flagged_at: { not: null } }),
    stranded: await count(await strandedAmong(rows, service, definitions, now)),
  }
}

/** The services that have sagas which have not been cleaned up. */
export async function servicesWithSagas(rows: Rows): Promise<string[]> {
  const found = await distinct(rows, sagas, 'service', { ended_at: { not: null } })
  for (const state of UNFINISHED)
    found.push(...(await distinct(rows, sagas, 'service', { state, definition: { not: null } })))
  return [...new Set(found)]
}

function summarise(row: SagaRow, stranded: readonly string[]): SagaSummary {
  const { id, service, saga, key, version, state, step } = row
  return {
    id,
    service,
    saga,
    key,
    version,
    state,
    step,
    needsAttention: row.flagged_at !== null,
    stranded: stranded.includes(row.definition ?? ''),
    startedAt: new Date(row.started_at),
    endedAt: row.ended_at === null ? null : new Date(row.ended_at),
  }
}

async function waitingFor(rows: Rows, { row, progress }: Instance, now: number): Promise<WaitingFor | null> {
  const { call, locks = [] } = progress
  if (call && !call.answer) return { kind: 'reply', command: call.command, until: new Date(call.deadline) }
  if (row.state !== 'queued') return row.due_at && row.due_at > now ? { kind: 'retry', at: new Date(row.due_at) } : null
  const blocking = await new Locks(rows, row.service).blocking(row.id, locks)
  return blocking.length > 0
    ? { kind: 'locks', locks: blocking.map(({ entity, holder }) => ({ entity, holder })) }
    : null
}

export async function describe(rows: Rows, instance: Instance, now: number): Promise<SagaDetails> {
  const { row, progress } = instance
  return {
    ...summarise(row, await strandedAmong(rows, row.service, row.definition ? [row.definition] : [], now)),
    input: JSON.parse(row.input ?? 'null'),
    results: progress.results,
    failure: progress.failure ?? null,
    error: (instance.hasEnded ? undefined : progress.error) ?? progress.cause ?? null,
    attempts: progress.attempts,
    waitingFor: await waitingFor(rows, instance, now),
    history: progress.history.map(([at, happening, times = 1]) => ({ at: new Date(at), happening, times })),
  }
}

/** Each filter has its index, and gives its sagas in that index's order. */
function queryFor(
  service: string,
  state: SagaFilter['state'],
  stranded: readonly string[],
): [Where<SagaRow>, keyof SagaRow] {
  if (state === 'completed' || state === 'compensated') return [{ service, ended_at: { not: null }, state }, 'ended_at']
  if (state === 'needs-attention') return [{ service, flagged_at: { not: null } }, 'flagged_at']
  if (state === 'stranded') return [unfinished(service, stranded), 'state']
  return [{ ...unfinished(service), ...(state && { state }) }, 'state']
}

function retry(instance: Instance): boolean {
  const { call, attempts } = instance.progress
  if (instance.hasEnded || (call ? call.answer : attempts === 0)) return false
  instance.note('asked to retry')
  instance.dueIn(0)
  return true
}

/** The sagas of one service, or of all that use the store. `onChange` follows a retry or a cancellation. */
export function sagaOperations<Tx>(
  store: Store<Tx>,
  environment: Environment,
  { service, onChange }: { service?: string; onChange?: () => void } = {},
): SagaOperations {
  const load = async (rows: Rows, id: string, lock?: 'wait'): Promise<Instance> => {
    const instance = await Instance.load(rows, environment, id, lock)
    if (!instance || (service !== undefined && instance.row.service !== service)) throw notFound(id)
    return instance
  }
  const change = async (id: string, apply: (instance: Instance) => boolean): Promise<boolean> => {
    const isDone = await retryingConflicts(store, environment, async (tx) => {
      const instance = await load(store.rows(tx), id, 'wait')
      const isDone = apply(instance)
      if (isDone && !instance.hasEnded) await instance.save(store.rows(tx))
      return isDone
    })
    onChange?.()
    return isDone
  }

  return {
    async list({ state, saga, limit = 1000 } = {}) {
      if (state !== undefined && !SAGA_FILTERS.includes(state)) {
        throw invalidOption(`Sagas are listed by one of: ${SAGA_FILTERS.join(', ')}`)
      }
      const rows = store.rows()
      const found: SagaSummary[] = []
      for (const each of service === undefined ? await servicesWithSagas(rows) : [service]) {
        const stranded = await strandedAmong(rows, each, await definitionsInUse(rows, each), environment.now())
        const [filter, order] = queryFor(each, state, stranded)
        const where = { ...filter, ...(saga !== undefined && { saga }) }
        for (const row of await rows.find(sagas, { where, orderBy: [order], limit: limit - found.length }))
          found.push(summarise(row, stranded))
      }
      return found.sort((a, b) => a.startedAt.getTime() - b.startedAt.getTime())
    },
    show: async (id) => describe(store.rows(), await load(store.rows(), id), environment.now()),
    retry: (id) => change(id, retry),
    cancel: (id) => change(id, (instance) => instance.cancel()),
  }
}
