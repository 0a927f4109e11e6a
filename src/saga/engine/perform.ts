import { context, propagation, ROOT_CONTEXT } from '@opentelemetry/api'
import { EventsealError } from '../../contract/errors.js'
import type { OutboxWriter } from '../../outbox/writer.js'
import type { Runtime } from '../../runtime/runtime.js'
import { returnedAfterEnd } from '../../stores/faults.js'
import { stored } from '../definition/json.js'
import { Refusal } from '../definition/refusal.js'
import type { Local, Remote, SagaData, Work } from '../definition/steps.js'
import { CALL, formatCall, NOTHING_TO_UNDO, ROLE, UNDOES } from '../messages/protocol.js'
import { digest } from './instance.js'
import type { Machine } from './machine.js'

/** What the parts that run sagas share. */
export interface SagaRuntime<Tx> extends Runtime<Tx> {
  readonly writer: OutboxWriter<Tx>
}

/** Does a saga's work in hand, in `tx`, and moves the saga past it. Rejects if the user's code does. */
export function perform<Tx>(runtime: SagaRuntime<Tx>, tx: Tx, machine: Machine): Promise<void> {
  const { action } = machine
  const { trace } = machine.instance.progress
  const work = (): Promise<void> => {
    if (!action) return end(runtime, tx, machine)
    return typeof action === 'function' ? run(runtime, tx, machine, action) : send(runtime, tx, machine, action)
  }
  return trace ? context.with(propagation.extract(ROOT_CONTEXT, trace), work) : work()
}

function dataOf({ instance: { row, progress } }: Machine): SagaData {
  return { id: row.id, key: row.key, input: JSON.parse(row.input ?? 'null'), results: { ...progress.results } }
}

/** What a compensation or an ending knows of its own step. */
function stepOutcome({ instance: { progress }, plan }: Machine, index: number): object {
  const confirmed = index < progress.confirmed
  return { confirmed, result: confirmed ? progress.results[plan.steps[index]?.name ?? ''] : undefined }
}

function actionData(machine: Machine): object {
  const data = dataOf(machine)
  return machine.isCompensating ? { ...data, ...stepOutcome(machine, machine.instance.progress.index) } : data
}

function workOf<Tx>(tx: Tx, { instance: { row, progress } }: Machine, name: string, signal?: AbortSignal): Work<Tx> {
  return {
    tx,
    attempt: progress.attempts + 1,
    get idempotencyKey() {
      return digest(row.id, String(row.started_at), name)
    },
    get signal() {
      return signal ?? new AbortController().signal
    },
  }
}

async function call<Tx>({ store }: Runtime<Tx>, local: Local, work: Work<Tx>, data: object): Promise<unknown> {
  const result = await local(Object.assign(work, data))
  if (store.isOpen(work.tx)) return result
  throw returnedAfterEnd('step')
}

async function run<Tx>(runtime: Runtime<Tx>, tx: Tx, machine: Machine, local: Local): Promise<void> {
  const { work, step } = machine
  const attempt = (signal?: AbortSignal): Promise<unknown> =>
    call(runtime, local, workOf(tx, machine, work, signal), actionData(machine))
  try {
    const result = await (step?.timeoutMs ? within(runtime, step.timeoutMs, attempt) : attempt())
    machine.succeeded(machine.isCompensating ? undefined : stored(`The result of ${work}`, result))
  } catch (error) {
    throw error instanceof Refusal ? new Refusal(error.refusal, stored(`The refusal of ${work}`, error.data)) : error
  }
}

/** It waits for `work` even past the timeout: work that was left running could write outside its transaction. */
async function within<Tx>(
  { environment }: Runtime<Tx>,
  timeoutMs: number,
  work: (signal: AbortSignal) => Promise<unknown>,
): Promise<unknown> {
  const finished = new AbortController()
  const overdue = new AbortController()
  void environment.sleep(timeoutMs, finished.signal).then(() => {
    if (!finished.signal.aborted)
      overdue.abort(new EventsealError('STEP_TIMED_OUT', `The step took over ${timeoutMs} ms`))
  })
  try {
    return await work(overdue.signal)
  } catch (error) {
    throw overdue.signal.aborted && !(error instanceof Refusal) ? overdue.signal.reason : error
  } finally {
    finished.abort()
  }
}

async function send<Tx>(runtime: SagaRuntime<Tx>, tx: Tx, machine: Machine, remote: Remote): Promise<void> {
  const { instance, isCompensating, timeoutMs } = machine
  const { row, progress } = instance
  const { send: type } = remote
  const now = runtime.environment.now()
  const id =
    progress.call?.id ?? formatCall({ service: row.service, sagaId: row.id, serial: ++progress.calls, time: now })
  const extensions: Record<string, string> = { [CALL]: id }
  if (!machine.mayGiveUp) extensions[ROLE] = isCompensating ? 'compensation' : 'final'
  if (progress.doubt) extensions[UNDOES] = JSON.stringify(progress.doubt)

  const data = actionData(machine)
  const outgoing = { ...remote.options?.(data), type, data: remote.data(data), extensions }
  const [event = ''] = await runtime.writer.publish(tx, [outgoing])
  if (!progress.call) instance.note(`sent ${type.name}`)
  progress.call = {
    id,
    command: type.name,
    replies: [...type.replies.map(({ name }) => name), ...(progress.doubt ? [NOTHING_TO_UNDO] : [])],
    refusals: type.refusals.map(({ name }) => name),
    type: type.type,
    event,
    deadline: now + timeoutMs,
  }
  row.due_at = now + timeoutMs
}

async function end<Tx>(runtime: Runtime<Tx>, tx: Tx, machine: Machine): Promise<void> {
  const { plan, instance } = machine
  const { outcome } = instance
  for (const [index, { name, onEnd }] of plan.steps.slice(0, instance.progress.confirmed).entries()) {
    if (!onEnd) continue
    const data = { ...dataOf(machine), ...stepOutcome(machine, index), ending: outcome.state }
    await call(runtime, onEnd, workOf(tx, machine, `end ${name}`), data)
  }
  if (plan.onEnd) await call(runtime, plan.onEnd, workOf(tx, machine, machine.work), { ...dataOf(machine), outcome })
  machine.end()
}
