import { mix } from '../chance.js'
import type { Timer } from './clock.js'
import { flush } from './scheduler.js'
import type { Task } from './tasks.js'
import type { World } from './world.js'

/** Calls `done` after `ms` on the virtual clock, or as soon as `signal` aborts. */
function setTimer(
  { scheduler: { clock } }: World,
  task: Task,
  ms: number,
  signal: AbortSignal | undefined,
  done: () => void,
): void {
  const fire = (): void => {
    signal?.removeEventListener('abort', cut)
    done()
  }
  const cut = (): unknown => clock.cancel(timer) && fire()
  const timer: Timer = { dueAt: clock.now + ms, label: task.label, process: task.process, fire }
  signal?.addEventListener('abort', cut)
  clock.set(timer)
  if (ms <= 0) cut()
}

/** The runtime's sleep. Other work goes on meanwhile, unless the caller is inside a transaction. */
export async function sleep(
  world: World,
  ms: number,
  signal?: AbortSignal,
  wakes: 'resume' | 'poll' = 'poll',
): Promise<void> {
  const { scheduler } = world
  const { clock, tasks } = scheduler
  const task = tasks.current
  if (signal?.aborted) return
  if (!task) return world.direct('the test waits', () => sleep(world, ms, signal))
  if (!tasks.mayWait) {
    if (!signal || task.kind !== 'loop') return clock.moveTo(clock.now + ms)
    // A step's timeout, which runs beside the step.
    task.deadline = clock.now + ms
    await new Promise<void>((resolve) => setTimer(world, task, ms, signal, resolve))
    task.deadline = undefined
    return
  }

  await tasks.wait<void>((resume) => setTimer(world, task, ms, signal, () => scheduler.soon(task.process, resume)))
  // A request can read and write with no transaction, so where it goes on matters.
  if (task.kind !== 'request' || !tasks.current) return
  await scheduler.turn(task, mix(task.id, 'goes on'), [])
  world.journal.begin(wakes, task.process?.service ?? '', task)
}

/** The sleep of the user's own code, which stands for a call to an outside system. It rejects if `signal` aborts. */
export async function takeTime(world: World, ms: number, signal?: AbortSignal): Promise<void> {
  const { clock, tasks } = world.scheduler
  const task = tasks.current
  const until = clock.now + ms
  if (task?.deadline !== undefined && (task.deadline <= until || task.fault === 'slow')) {
    if (task.deadline > until) world.journal.fault(task.process?.service, 'the step is slow, and runs into its timeout')
    clock.moveTo(task.deadline)
    await flush()
  }
  signal?.throwIfAborted()
  await sleep(world, Math.max(0, until - clock.now), tasks.mayWait ? signal : undefined, 'resume')
  signal?.throwIfAborted()
}
