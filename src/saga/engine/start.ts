import { context, propagation } from '@opentelemetry/api'
import { isAttribute, MAX_ATTRIBUTE_BYTES } from '../../contract/envelope.js'
import { EventsealError } from '../../contract/errors.js'
import type { Runtime } from '../../runtime/runtime.js'
import type { Rows } from '../../stores/rows.js'
import { locks, type SagaRow, sagas } from '../../stores/saga-tables.js'
import type { Store } from '../../stores/store.js'
import { toJson } from '../definition/json.js'
import type { LockOptions, Plan } from '../definition/steps.js'
import { digest, Instance } from './instance.js'
import { Locks, SagaLockedError } from './locks.js'
import { Machine } from './machine.js'

type Policies = Map<string, LockOptions['whenLocked']>

function checkText(what: string, text: unknown): string {
  if (isAttribute(text) && text !== '') return text
  throw new EventsealError(
    'KEY_INVALID',
    `${what} must be well-formed text of 1 to ${MAX_ATTRIBUTE_BYTES} bytes, without NUL`,
  )
}

/** Appending no events only checks that `tx` is an open transaction. */
export function requireTransaction<Tx>(store: Store<Tx>, tx: Tx): Promise<void> {
  return store.append(tx, [])
}

export function sagaIdOf(service: string, saga: string, key: string): string {
  return digest(service, saga, checkText(`The key of ${saga}`, key))
}

/** An entity that is named twice is locked once, and `reject` prevails. */
function policiesOf(plan: Plan, input: unknown): Policies {
  const policies: Policies = new Map()
  for (const { entities, whenLocked } of plan.locks) {
    for (const entity of [entities(input)].flat()) {
      if (policies.get(checkText(`An entity that ${plan.name} locks`, entity)) !== 'reject')
        policies.set(entity, whenLocked)
    }
  }
  return policies
}

/**
 * Writes a new saga in `tx`, and gives its id and whether it is new. Bad arguments throw at once, and a saga without
 * locks is written before this returns, so that both hold inside a synchronous transaction too.
 */
export function startSaga<Tx>(
  { name: service, store, environment }: Runtime<Tx>,
  tx: Tx,
  [definition, plan]: readonly [string, Plan],
  key: string,
  input: unknown,
): Promise<{ id: string; isNew: boolean }> {
  const id = sagaIdOf(service, plan.name, key)
  const row: SagaRow = {
    id,
    service,
    saga: plan.name,
    key,
    version: plan.version,
    state: 'running',
    definition,
    step: null,
    due_at: null,
    flagged_at: null,
    started_at: environment.now(),
    ended_at: null,
    progress: null,
    input: toJson(`The input of ${plan.name}`, input ?? null),
  }
  const policies = policiesOf(plan, input)
  if (policies.size > 0 && store.isSynchronous?.(tx)) {
    throw new EventsealError(
      'NO_TRANSACTION',
      `${plan.name} takes locks, which a synchronous transaction cannot wait for. Start it in service.transaction()`,
    )
  }
  const instance = new Instance(row, environment)
  const trace: Record<string, string> = {}
  propagation.inject(context.active(), trace)
  if (Object.keys(trace).length > 0) instance.progress.trace = trace
  if (policies.size > 0) instance.progress.locks = [...policies.keys()]
  instance.progress.history.push([row.started_at, 'started'])
  new Machine(instance, plan, () => row.started_at).begin()

  const write = async (): Promise<{ id: string; isNew: boolean }> => {
    const rows = store.rows(tx)
    const [inserted] = await rows.insert(sagas, [instance.toRow()])
    if (!inserted) return { id, isNew: false }
    environment.observe?.({ saga: plan.name, key, happening: 'started' })
    if (policies.size > 0) await lock(rows, instance, policies)
    return { id, isNew: true }
  }
  const checked = requireTransaction(store, tx)
  return store.isSynchronous?.(tx) ? write() : checked.then(write)
}

async function lock(rows: Rows, instance: Instance, policies: Policies): Promise<void> {
  const { row, progress } = instance
  const { id, service } = row
  const entities = [...policies.keys()]
  const queues = new Locks(rows, service)
  const held = await queues.take(id, entities)
  if (held.length === 0) return

  const refusing = held.find(({ entity }) => policies.get(entity) === 'reject')
  if (refusing) {
    // The caller may catch the error and commit.
    await rows.remove(locks, { service, entity: { in: entities }, holder: id })
    await rows.remove(sagas, { id })
    throw new SagaLockedError(row.saga, refusing.entity, refusing.holder)
  }
  await queues.queue(id, held)
  row.state = 'queued'
  row.due_at = null
  progress.cancellable = true
  instance.note(`waits for ${held.map(({ entity }) => entity).join(', ')}`)
  await instance.save(rows)
}
